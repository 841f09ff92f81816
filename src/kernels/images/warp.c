/* Projective maps of images [batch, height, width, channels]. Coordinates are doubles, so that a
 * point between two pixels rounds as it does in JavaScript. */
#include <math.h>

#include "kernels/kernels.h"
#include "kernels/scalars.h"
#include "kernels/simd.h"

enum { MATRIX_SIZE = 8 };

typedef struct {
  const Operand* images;
  const float* fill; /* One value for each channel. It is set in each run. */
  const Operand* out;
  double matrix[MATRIX_SIZE]; /* A transform reads each image's from its third input. */
  double origin_x, origin_y;  /* Taken from an output position before the matrix applies. */
  bool is_bilinear;
  FillMode fill_mode;
} Warp;

static double reflect(double at, double size) {
  const double phase = at - 2 * size * trunc(at / (2 * size));
  if (at < 0) return phase < -size ? phase + 2 * size : -phase - 1;
  return phase < size ? phase : 2 * size - phase - 1;
}

/* TensorFlow counts the periods in steps of size - 1, though each is `size` long. */
static double wrap(double at, double size) {
  return at - size * (trunc(at / (size - 1)) - (at < 0));
}

/* Maps a coordinate into the image. A NaN stays NaN. */
static double fold(double at, double size, FillMode fill_mode) {
  if (!(at < 0 || at > size - 1)) return at;
  if (fill_mode == FILL_MODE_REFLECT && size > 1) at = reflect(at, size);
  if (fill_mode == FILL_MODE_WRAP && size > 1) at = wrap(at, size);
  return at < 0 ? 0 : at > size - 1 ? size - 1 : at;
}

/* The coordinates are whole numbers, but may be of any size. */
static const float* pixel_at(const Warp* warp, const float* image, double y, double x) {
  const int32_t* dims = warp->images->dims;
  if (!(y >= 0 && y < dims[1] && x >= 0 && x < dims[2])) return warp->fill;
  return image + (size_t)((int32_t)y * dims[2] + (int32_t)x) * dims[3];
}

static void copy_pixel(const float* from, size_t channels, float* to) {
  for (size_t channel = 0; channel < channels; channel += LANES) {
    simd_store_some(to + channel, wasm_v128_load(from + channel), channels - channel);
  }
}

ALWAYS_INLINE v128_t blend(v128_t a, v128_t b, double fraction) {
  const v128_t share_of_a = wasm_f32x4_mul(a, wasm_f32x4_splat((float)(1 - fraction)));
  return simd_madd(b, wasm_f32x4_splat((float)fraction), share_of_a);
}

static void interpolate(const Warp* warp, const float* image, double y, double x, float* to) {
  const size_t channels = warp->out->dims[3];
  const double top = floor(y), left = floor(x);
  const float* corners[4];
  UNROLL
  for (int i = 0; i < 4; i++) corners[i] = pixel_at(warp, image, top + (i >> 1), left + (i & 1));
  for (size_t channel = 0; channel < channels; channel += LANES) {
    v128_t values[4];
    UNROLL
    for (int i = 0; i < 4; i++) values[i] = wasm_v128_load(corners[i] + channel);
    const v128_t upper = blend(values[0], values[1], x - left);
    const v128_t lower = blend(values[2], values[3], x - left);
    simd_store_some(to + channel, blend(upper, lower, y - top), channels - channel);
  }
}

static void warp_row(const Warp* warp, const float* image, const double* m, size_t row,
                     Interval columns, float* to) {
  const size_t channels = warp->out->dims[3];
  to += columns.begin * channels;
  const double v = row - warp->origin_y;
  for (size_t column = columns.begin; column < columns.end; column++, to += channels) {
    const double u = column - warp->origin_x;
    const double depth = m[6] * u + m[7] * v + 1;
    double x = m[0] * u + m[1] * v + m[2], y = m[3] * u + m[4] * v + m[5];
    if (depth != 1) {
      x /= depth;
      y /= depth;
    }
    if (warp->fill_mode != FILL_MODE_CONSTANT) {
      x = fold(x, warp->images->dims[2], warp->fill_mode);
      y = fold(y, warp->images->dims[1], warp->fill_mode);
    }
    if (depth == 0) {
      copy_pixel(warp->fill, channels, to);
    } else if (warp->is_bilinear) {
      interpolate(warp, image, y, x, to);
    } else {
      copy_pixel(pixel_at(warp, image, round_half_up(y), round_half_up(x)), channels, to);
    }
  }
}

static void warp_rows(const Task* task, size_t begin, size_t end) {
  Warp warp = *(const Warp*)task->args;
  warp.fill = input_data(task, 1);
  const size_t height = warp.out->dims[1];
  for (size_t row = begin; row < end; row++) {
    const size_t index = row / height;
    for (size_t i = 0; task->node->op == OP_transform && i < MATRIX_SIZE; i++) {
      const float* matrices = input_data(task, 2);
      warp.matrix[i] = matrices[(index * MATRIX_SIZE + i) % task->node->inputs[2].size];
    }
    const float* image =
        (const float*)input_data(task, 0) + index * dims_product(warp.images, 1, 4);
    float* to = (float*)output_data(task, 0) + row * dims_product(warp.out, 2, 4);
    warp_row(&warp, image, warp.matrix, row % height, round_part(task, warp.out->dims[2]), to);
  }
}

static Status warp_check(const Node* node, size_t param_count) {
  const Operand* images = &node->inputs[0];
  const Operand* out = &node->outputs[0];
  WELL_FORMED(is_kind(images, TFX_FLOAT32, 4) && is_kind(out, TFX_FLOAT32, 4));
  WELL_FORMED(out->dims[0] == images->dims[0] && out->dims[3] == images->dims[3]);
  WELL_FORMED(is_vector(&node->inputs[1], TFX_FLOAT32, images->dims[3]));
  WELL_FORMED(node->param_count == param_count);
  return TFX_OK;
}

static void add_warp(StepBuilder* step, const Node* node, Warp warp) {
  warp.images = &node->inputs[0];
  warp.out = &node->outputs[0];
  const uint64_t row_cycles = (uint64_t)warp.out->dims[2] * (30 + (uint64_t)warp.out->dims[3]);
  step_add_rounds(step, warp_rows, STEP_KEEP(step, warp), dims_product(warp.out, 0, 2), row_cycles);
}

/* transform: images, fill [channels], matrices [batch or 1, 8] -> images of any height and width.
 */
Status transform_check(const Node* node) {
  TRY(warp_check(node, PARAM_WORDS(TransformParams)));
  WELL_FORMED((uint32_t)PARAMS(node, TransformParams)->fill_mode <= FILL_MODE_NEAREST);
  const Operand* matrices = &node->inputs[2];
  const int32_t batch = node->inputs[0].dims[0];
  REQUIRE(is_kind(matrices, TFX_FLOAT32, 2) && matrices->dims[1] == MATRIX_SIZE &&
              (matrices->dims[0] == 1 || matrices->dims[0] == batch),
          "transforms must be float32, of shape [1,8] or [%d,8]", batch);
  return TFX_OK;
}

void transform_prepare(StepBuilder* step, const Node* node) {
  const TransformParams* params = PARAMS(node, TransformParams);
  add_warp(step, node, (Warp){.is_bilinear = params->is_bilinear, .fill_mode = params->fill_mode});
}

/* rotate: images, fill [channels] -> images. */
Status rotate_check(const Node* node) {
  return warp_check(node, PARAM_WORDS(RotateParams));
}

void rotate_prepare(StepBuilder* step, const Node* node) {
  const RotateParams* params = PARAMS(node, RotateParams);
  const double cosine = params->cosine, sine = params->sine, x = params->center_x,
               y = params->center_y;
  add_warp(step, node,
           (Warp){.matrix = {cosine, -sine, x, sine, cosine, y}, .origin_x = x, .origin_y = y});
}
