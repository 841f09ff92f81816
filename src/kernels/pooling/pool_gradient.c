#include <string.h>

#include "kernels/add_scaled.h"
#include "kernels/pooling/pool.h"
#include "kernels/scalars.h"

/* avg_pool_gradient(dy). Parameters: the window. The taps of a window that lie inside the
 * input share its gradient equally, as padding does not count in the mean. */
Status avg_pool_gradient_check(const Node* node) {
  WELL_FORMED(node->inputs->dtype == TFX_FLOAT32);
  return pool_check(node, node->outputs, node->inputs, 0);
}

/* The output positions whose windows span an input position from `first` up to `stop`. */
static TapRange positions_over(const WindowAxis* axis, int32_t first, int32_t stop) {
  const int32_t earliest = first + axis->pad - (axis->size - 1) * axis->dilation;
  const int32_t latest = stop - 1 + axis->pad;
  return (TapRange){earliest > 0 ? (earliest - 1) / axis->stride + 1 : 0,
                    latest < 0 ? 0 : min_size(latest / axis->stride + 1, axis->out)};
}

/* The number of taps that a window over the input position `at` has inside the input, or 0 if its
 * dilation skips that position. */
static int32_t taps_sharing(const WindowAxis* axis, int32_t position, int32_t at) {
  if ((at - window_origin(axis, position)) % axis->dilation != 0) return 0;
  const TapRange taps = window_taps(axis, position);
  return taps.end - taps.begin;
}

/* Adds the shares of a row of dy to the pixels from `first` up to `stop` of a row of dx. Each
 * window spans `rows` such rows. */
static void spread_row(const Pool* pool, const float* dy, float rows, float* dx, int32_t first,
                       int32_t stop) {
  const WindowAxis* width = &pool->window.axes[WIDTH];
  const size_t channels = pool->channels;
  WindowAxis strip = *width;
  strip.in = stop - first;
  strip.pad += first;
  const TapRange positions = positions_over(width, first, stop);
  for (int32_t x = positions.begin; x < positions.end; x++) {
    const TapRange inside = window_taps(width, x), taps = window_taps(&strip, x);
    const float share = 1 / (rows * (float)(inside.end - inside.begin));
    for (int32_t tap = taps.begin; tap < taps.end; tap++) {
      const size_t pixel = window_origin(width, x) + tap * width->dilation;
      add_scaled(dx + pixel * channels, dy + x * channels, share, channels);
    }
  }
}

/* An item is a strip of one row of dx, which gathers from every window over it. */
static void gather_strips(const Task* task, size_t begin, size_t end) {
  const Pool* pool = task->args;
  const WindowAxis *depth = &pool->window.axes[DEPTH], *height = depth + 1, *width = depth + 2;
  const size_t channels = pool->channels, strips = divide_up(width->in, pool->strip_pixels);
  for (size_t item = begin; item < end; item++) {
    const size_t row = item / strips, image = row / height->in / depth->in;
    const int32_t in_y = row % height->in, in_z = row / height->in % depth->in;
    const int32_t first = item % strips * pool->strip_pixels;
    const int32_t stop = min_size(first + pool->strip_pixels, width->in);
    float* dx = (float*)output_data(task, 0) + row * width->in * channels;
    memset(dx + first * channels, 0, (stop - first) * channels * sizeof *dx);
    const TapRange zs = positions_over(depth, in_z, in_z + 1);
    const TapRange ys = positions_over(height, in_y, in_y + 1);
    for (int32_t z = zs.begin; z < zs.end; z++) {
      for (int32_t y = ys.begin; y < ys.end; y++) {
        const int32_t rows = taps_sharing(depth, z, in_z) * taps_sharing(height, y, in_y);
        const size_t dy_row = (image * depth->out + z) * height->out + y;
        const float* dy = (const float*)input_data(task, 0) + dy_row * width->out * channels;
        if (rows > 0) spread_row(pool, dy, rows, dx, first, stop);
      }
    }
  }
}

void avg_pool_gradient_prepare(StepBuilder* step, const Node* node) {
  Pool pool = pool_of(node, node->outputs, node->inputs);
  uint64_t windows = 1;
  COMPACT_LOOP
  for (const WindowAxis* axis = pool.window.axes; axis <= &pool.window.axes[WIDTH]; axis++) {
    windows *= min_size(divide_up(axis->size, axis->stride), axis->out);
  }
  const uint64_t pixel_cycles = (1 + windows) * (4 + divide_up(pool.channels, LANES));
  const size_t width = pool.window.axes[WIDTH].in;
  const size_t rows = node->outputs->size / pool.channels / width;
  pool.strip_pixels = min_size(LONGEST_RANGE_CYCLES / 16 / pixel_cycles + 1, width);
  step_add(step, gather_strips, STEP_KEEP(step, pool), rows * divide_up(width, pool.strip_pixels),
           pixel_cycles * pool.strip_pixels);
}

/* route_gradient(dy, indices) adds each value of dy to the element that its flat index names, in
 * the same entry of the first axis. An index out of range, such as -1, names none. */
Status route_gradient_check(const Node* node) {
  const Operand *dy = node->inputs, *indices = &node->inputs[1], *out = node->outputs;
  WELL_FORMED(dy->dtype == TFX_FLOAT32 && indices->dtype == TFX_INT32 && out->dtype == TFX_FLOAT32);
  WELL_FORMED(dy->rank > 0 && out->rank > 0 && dy->dims[0] == out->dims[0]);
  WELL_FORMED(indices->size == dy->size);
  return TFX_OK;
}

/* Any two values of an entry may meet, so threads share only the entries. */
static void route_pieces(const Task* task, size_t begin, size_t end) {
  const Node* node = task->node;
  const size_t entries = node->outputs->dims[0];
  const size_t count = node->inputs->size / entries, length = node->outputs->size / entries;
  const Interval piece = round_part(task, count);
  for (size_t entry = begin; entry < end; entry++) {
    const float* dy = (const float*)input_data(task, 0) + entry * count;
    const uint32_t* indices = (const uint32_t*)input_data(task, 1) + entry * count;
    float* out = (float*)output_data(task, 0) + entry * length;
    for (size_t at = piece.begin; at < piece.end; at++) {
      if (indices[at] < length) out[indices[at]] += dy[at];
    }
  }
}

void route_gradient_prepare(StepBuilder* step, const Node* node) {
  const size_t entries = node->outputs->dims[0], count = node->inputs->size / entries;
  step_clear(step, node->outputs->buffer, operand_bytes(node->outputs));
  step_add_rounds(step, route_pieces, NULL, entries, 3 * (uint64_t)count);
}
