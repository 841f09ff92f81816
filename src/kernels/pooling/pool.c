#include "kernels/pooling/pool.h"

#include "kernels/simd.h"

Status pool_check(const Node* node, const Operand* in, const Operand* out, size_t extra_params) {
  TRY(window_check(node, in, out, extra_params));
  WELL_FORMED(in->dtype == out->dtype && in->dims[in->rank - 1] == out->dims[in->rank - 1]);
  return TFX_OK;
}

Pool pool_of(const Node* node, const Operand* in, const Operand* out) {
  return (Pool){.in = in->buffer,
                .out = out->buffer,
                .window = window_of(node, in, out),
                .channels = channels_of(in)};
}

size_t pool_most_taps(const Pool* pool) {
  size_t taps = 1;
  for (size_t index = 0; index < WINDOW_AXES; index++) {
    taps *= min_size(pool->window.axes[index].size, pool->window.axes[index].in);
  }
  return taps;
}

uint64_t pool_cycles(const Pool* pool, float pixel_cycles, float vector_cycles) {
  const WindowAxis* width = &pool->window.axes[WIDTH];
  const TapRange inner = inner_positions(width);
  const size_t merged = width->stride == 1 ? inner.end - inner.begin : 0,
               single = width->out - merged;
  const size_t vectors =
      divide_up(merged * pool->channels, LANES) + single * divide_up(pool->channels, LANES);
  const size_t rows = window_output_pixels(&pool->window) / width->out;
  return rows * ((double)single * pixel_cycles + (double)vectors * vector_cycles);
}

/* Returns the number of taps. */
static size_t list_taps(const Pool* pool, const TapRange* box, uint32_t* taps, uint32_t* filter) {
  const WindowAxis* axes = pool->window.axes;
  size_t count = 0;
  for (int32_t z = box[DEPTH].begin; z < box[DEPTH].end; z++) {
    const size_t plane = (size_t)(z - box[DEPTH].begin) * axes[DEPTH].dilation * axes[HEIGHT].in;
    for (int32_t y = box[HEIGHT].begin; y < box[HEIGHT].end; y++) {
      const size_t row = (plane + (y - box[HEIGHT].begin) * axes[HEIGHT].dilation) * axes[WIDTH].in;
      const size_t filter_row = ((size_t)z * axes[HEIGHT].size + y) * axes[WIDTH].size;
      for (int32_t x = box[WIDTH].begin; x < box[WIDTH].end; x++, count++) {
        taps[count] = (row + (x - box[WIDTH].begin) * axes[WIDTH].dilation) * pool->channels;
        filter[count] = (filter_row + x) * pool->channels;
      }
    }
  }
  return count;
}

static size_t first_tap_position(const WindowAxis* axis, int32_t position, TapRange taps) {
  return window_origin(axis, position) + taps.begin * axis->dilation;
}

/* The number of positions from this one on whose windows hold no padding, or else 1. */
static size_t run_length(const WindowAxis* axis, int32_t position, TapRange taps) {
  if (taps.end - taps.begin < axis->size) return 1;
  return -window_overhang(axis, position) / axis->stride + 1;
}

static size_t row_strips(const Pool* pool) {
  return divide_up(pool->window.axes[WIDTH].out, pool->strip_pixels);
}

static void walk_strips(const Task* task, size_t begin, size_t end) {
  const Pool* pool = task->args;
  const WindowAxis *depth = &pool->window.axes[DEPTH], *height = depth + 1, *width = depth + 2;
  const size_t channels = pool->channels;
  uint32_t* taps = thread_data(task, pool->taps);
  uint32_t* filter_taps = thread_data(task, pool->filter_taps);
  PoolRun run = {.in_step = width->stride * channels,
                 .channels = channels,
                 .taps = taps,
                 .filter_taps = filter_taps};
  const size_t strips = row_strips(pool);
  for (size_t item = begin; item < end; item++) {
    const size_t row = item / strips;
    const int32_t first = item % strips * pool->strip_pixels;
    const int32_t stop = min_size(first + pool->strip_pixels, width->out);
    const int32_t y = row % height->out, z = row / height->out % depth->out;
    TapRange box[WINDOW_AXES] = {window_taps(depth, z), window_taps(height, y)};
    const size_t in_row = first_tap_position(depth, z, box[DEPTH]) * height->in +
                          first_tap_position(height, y, box[HEIGHT]);
    run.image = row / height->out / depth->out * depth->in * height->in * width->in * channels;
    for (int32_t x = first; x < stop; x += run.pixels) {
      box[WIDTH] = window_taps(width, x);
      run.pixels = min_size(run_length(width, x, box[WIDTH]), stop - x);
      run.tap_count = list_taps(pool, box, taps, filter_taps);
      const size_t in_pixel = in_row * width->in + first_tap_position(width, x, box[WIDTH]);
      run.in = run.tap_count > 0 ? run.image + in_pixel * channels : 0;
      run.out = (row * width->out + x) * channels;
      pool->loop(task, &run);
    }
  }
}

static size_t image_strips(const Pool* pool) {
  return row_strips(pool) * pool->window.axes[DEPTH].out * pool->window.axes[HEIGHT].out;
}

void pool_add_walk(StepBuilder* step, Pool* pool, size_t bytes, PoolLoop* loop) {
  /* Strips let threads share the single row of a sequence. Each lists its taps anew, so it is long.
   */
  enum { STRIP_CYCLES = LONGEST_RANGE_CYCLES / 16 };
  const uint64_t taps = pool_most_taps(pool);
  const uint64_t pixel_cycles = divide_up(pool->channels, LANES) * (taps + 1);
  if (step->node->input_count == 1 &&
      take_option(step, "huge_window", pixel_cycles > LONGEST_RANGE_CYCLES)) {
    pool_add_huge_windows(step, pool);
    return;
  }
  const size_t spare_pixels = pixel_cycles < LONGEST_RANGE_CYCLES / LANES ? LANES : 1;
  pool->loop = loop;
  pool->strip_pixels =
      min_size(STRIP_CYCLES / pixel_cycles + spare_pixels, pool->window.axes[WIDTH].out);
  pool->taps = step_thread_scratch(step, taps * sizeof(uint32_t));
  pool->filter_taps = step_thread_scratch(step, taps * sizeof(uint32_t));
  const uint64_t cycles = pixel_cycles * pool->window.axes[WIDTH].out / row_strips(pool);
  step_add(step, walk_strips, step_keep(step, pool, bytes), pool->window.batch * image_strips(pool),
           cycles);
}
