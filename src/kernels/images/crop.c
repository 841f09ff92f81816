/* crop_and_resize: images [batch, height, width, channels], boxes [n, 4], the image of each box
 * [n] -> [n, crop height, crop width, channels]. A box whose image is past the last gives zeros. */
#include <math.h>
#include <string.h>

#include "kernels/images/source.h"
#include "kernels/kernels.h"
#include "kernels/scalars.h"

/* Where one output position reads along one axis. Offsets count samples. */
typedef struct {
  size_t before, after;
  float fraction;
  enum { INSIDE, UNDEFINED, OUTSIDE } place; /* A point takes the greater of its two axes'. */
} Tap;

/* `axis` is 1 for rows and 2 for columns. */
static Tap tap_of(const Task* task, size_t box, int32_t axis, size_t position) {
  const Node* node = task->node;
  const Operand* images = &node->inputs[0];
  const float* corners = (const float*)input_data(task, 1) + 4 * box;
  const double low = corners[axis - 1], high = corners[axis + 1];
  const double last = images->dims[axis] - 1, steps = node->outputs[0].dims[axis] - 1;
  double at =
      steps > 0 ? low * last + position * ((high - low) * last / steps) : 0.5 * (low + high) * last;
  if (isnan(at)) return (Tap){.place = UNDEFINED};
  /* A point that is meant to lie on the edge must not fall off it by rounding: either that of the
   * corners to float32, or that of the line above. */
  const double way = steps > 0 ? position / steps : 0.5;
  const double slack = last * (0x1p-24 * (fabs(low) * (1 - way) + fabs(high) * way) + 0x1p-50);
  if (!(at + slack >= 0 && at - slack <= last)) return (Tap){.place = OUTSIDE};
  at = at < 0 ? 0 : at > last ? last : at;
  const size_t stride = dims_product(images, axis + 1, 4);
  if (!PARAMS(node, CropAndResizeParams)->is_bilinear)
    return (Tap){.before = (size_t)round_half_up(at) * stride};
  return (Tap){(size_t)at * stride, (size_t)ceil(at) * stride, (float)(at - floor(at)), INSIDE};
}

ALWAYS_INLINE v128_t lerp_row(const void* image, TfxDtype dtype, size_t row, Tap x) {
  return lerp_vectors(load_floats(image, row + x.before, dtype),
                      load_floats(image, row + x.after, dtype), wasm_f32x4_splat(x.fraction));
}

ALWAYS_INLINE void crop_row(const Node* node, const void* image, TfxDtype dtype, Tap y,
                            const Tap* columns, size_t width, float* to) {
  const size_t channels = node->outputs[0].dims[3];
  const bool is_bilinear = PARAMS(node, CropAndResizeParams)->is_bilinear;
  const float outside = PARAMS(node, CropAndResizeParams)->outside;
  for (size_t column = 0; column < width; column++, to += channels) {
    const Tap x = columns[column];
    const unsigned place = x.place > y.place ? x.place : y.place;
    for (size_t channel = 0; channel < channels; channel += LANES) {
      v128_t value;
      if (place != INSIDE) {
        value = wasm_f32x4_splat(place == OUTSIDE ? outside : NAN);
      } else if (is_bilinear) {
        value = lerp_vectors(lerp_row(image, dtype, y.before + channel, x),
                             lerp_row(image, dtype, y.after + channel, x),
                             wasm_f32x4_splat(y.fraction));
      } else {
        value = load_floats(image, y.before + x.before + channel, dtype);
      }
      simd_store_some(to + channel, value, channels - channel);
    }
  }
}

/* The args are a ThreadBuffer for the taps of one box's columns. */
static void crop_rows(const Task* task, size_t begin, size_t end) {
  const Node* node = task->node;
  const Operand* images = &node->inputs[0];
  const Operand* out = &node->outputs[0];
  const Interval part = round_part(task, out->dims[2]);
  const size_t height = out->dims[1], width = part.end - part.begin,
               row_size = dims_product(out, 2, 4);
  Tap* columns = thread_data(task, *(const ThreadBuffer*)task->args);
  for (size_t row = begin; row < end; row++) {
    const size_t box = row / height;
    const int32_t index = ((const int32_t*)input_data(task, 2))[box];
    float* to = (float*)output_data(task, 0) + row * row_size + part.begin * out->dims[3];
    if (index >= images->dims[0]) {
      memset(to, 0, sizeof(float) * width * out->dims[3]);
      continue;
    }
    if (row == begin || row % height == 0) {
      for (size_t column = 0; column < width; column++) {
        columns[column] = tap_of(task, box, 2, part.begin + column);
      }
    }
    const void* image = (const char*)input_data(task, 0) +
                        index * dims_product(images, 1, 4) * dtype_bytes(images->dtype);
    const Tap y = tap_of(task, box, 1, row % height);
    if (images->dtype == TFX_FLOAT32) {
      crop_row(node, image, TFX_FLOAT32, y, columns, width, to);
    } else {
      crop_row(node, image, images->dtype, y, columns, width, to);
    }
  }
}

Status crop_and_resize_check(const Node* node) {
  const Operand* in = node->inputs;
  const Operand* out = &node->outputs[0];
  WELL_FORMED(is_image(&in[0]) && is_kind(&in[1], TFX_FLOAT32, 2));
  WELL_FORMED(is_kind(out, TFX_FLOAT32, 4) && HAS_PARAMS(node, CropAndResizeParams));
  WELL_FORMED(out->dims[0] == in[1].dims[0] && out->dims[3] == in[0].dims[3]);
  REQUIRE(in[1].dims[1] == 4, "boxes must have 4 columns, but have %d", in[1].dims[1]);
  REQUIRE(is_vector(&in[2], TFX_INT32, out->dims[0]),
          "boxInd must be an int32 vector with one value for each of the %d boxes", out->dims[0]);
  const int32_t* indices = in[2].data;
  for (size_t box = 0; box < in[2].size; box++) {
    REQUIRE(indices[box] >= 0, "boxInd must not be negative, but holds %d", indices[box]);
  }
  return TFX_OK;
}

void crop_and_resize_prepare(StepBuilder* step, const Node* node) {
  const Operand* out = &node->outputs[0];
  const ThreadBuffer columns = step_thread_scratch(step, sizeof(Tap) * (uint64_t)out->dims[2]);
  const uint64_t row_cycles = (uint64_t)out->dims[2] * (8 + (uint64_t)out->dims[3]);
  (step_parts(step, row_cycles) > 1 ? step_add_rounds : step_add_coarse)(
      step, crop_rows, STEP_KEEP(step, columns), dims_product(out, 0, 2), row_cycles);
}
