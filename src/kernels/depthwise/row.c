#include "kernels/depthwise/row.h"

#include "kernels/depthwise/pixels.h"

/* Computes one pixel, and never touches padding. */
static void compute_edge_pixel(const DepthwiseRow* row, int32_t x, float* out) {
  const WindowAxis* width = &row->width;
  const size_t channels = row->channels;
  const TapRange taps = window_taps(width, x);
  const size_t lanes = row->lanes;
  for (size_t at_lane = 0; at_lane < round_up(channels, lanes); at_lane += LANES) {
    const size_t group = at_lane / lanes, lane = at_lane % lanes;
    const size_t channel = group_start(group, channels, lanes) + lane;
    const float* packed = row->packed + group * row->group_floats + lane;
    v128_t sum = wasm_f32x4_splat(0);
    for (size_t y = 0; y < row->row_count; y++) {
      const float* weights = packed + (row->first_row + y) * width->size * lanes;
      for (int32_t tap = taps.begin; tap < taps.end; tap++) {
        const size_t at = window_origin(width, x) + tap * width->dilation;
        sum = simd_madd(wasm_v128_load(row->rows[y] + at * in_pixel_floats(row) + channel),
                        wasm_v128_load(weights + (size_t)tap * lanes), sum);
      }
    }
    apply_channel_ops(&row->ops, channel, &sum, 1, 1);
    simd_store_some(out + channel, sum, channels);
  }
}

/* The vectors of a block. A long one pays for its loops better, but takes every register. */
enum { SHORT_BLOCK = 2 * THIN_GROUPS, LONG_BLOCK = 4 * THIN_GROUPS };

ALWAYS_INLINE void add_thin_tap(const float* in, const float* weights, Stride group_stride,
                                size_t vectors, v128_t* sums) {
  UNROLL
  for (size_t group = 0; group < THIN_GROUPS; group++, weights = advance(weights, group_stride)) {
    const v128_t weight = wasm_v128_load(weights);
    UNROLL
    for (size_t i = group; i < vectors; i += THIN_GROUPS) {
      sums[i] = in_order(simd_madd(wasm_v128_load(in + i * LANES), weight, sums[i]));
    }
  }
}

/* The last block overlaps the one before it. */
ALWAYS_INLINE void compute_thin_blocks(const DepthwiseRow* row, size_t vectors, float* out) {
  const size_t row_floats = row->width.size * LANES;
  const Stride tap_stride = opaque_stride(row->width.dilation * row->channels);
  const Stride group_stride = opaque_stride(row->group_floats);
  const float* first_weights = row->packed + row->first_row * row_floats;
  const ptrdiff_t origin = window_origin(&row->width, 0) * (ptrdiff_t)row->channels;
  const size_t last = row->whole.end * row->channels - vectors * LANES;
  for (size_t at = row->whole.begin * row->channels;; at = min_size(at + vectors * LANES, last)) {
    v128_t sums[LONG_BLOCK];
    UNROLL
    for (size_t i = 0; i < vectors; i++) sums[i] = wasm_f32x4_splat(0);
    const float* weights = first_weights;
    const float* const* rows = row->rows;
    NO_UNROLL
    do {
      const float* in = *rows + origin + at;
      const float* row_end = weights + row_floats;
      NO_UNROLL
      do {
        add_thin_tap(in_register(in), weights, group_stride, vectors, sums);
        in = advance(in, tap_stride);
        weights += LANES;
      } while (weights != row_end);
    } while (++rows != row->rows + row->row_count);
    apply_channel_ops(&row->ops, 0, sums, vectors, THIN_GROUPS);
    float* to = in_register(out + at);
    UNROLL
    for (size_t i = 0; i < vectors; i++) wasm_v128_store(to + i * LANES, in_order(sums[i]));
    if (at == last) return;
  }
}

static bool has_whole_block(const DepthwiseRow* row, size_t vectors) {
  return (row->whole.end - row->whole.begin) * row->channels >= vectors * LANES;
}

void depthwise_edge_pixels(const DepthwiseRow* row, int32_t begin, int32_t end, float* out) {
  for (int32_t x = begin; x < end; x++) compute_edge_pixel(row, x, out + x * row->channels);
}

/* A strip may be shorter than the row for which the loop was chosen. */
static void compute_short_blocks(const DepthwiseRow* row, float* out) {
  if (has_whole_block(row, SHORT_BLOCK)) {
    compute_thin_blocks(row, SHORT_BLOCK, out);
  } else {
    depthwise_edge_pixels(row, row->whole.begin, row->whole.end, out);
  }
}

static void compute_long_blocks(const DepthwiseRow* row, float* out) {
  if (has_whole_block(row, LONG_BLOCK)) {
    compute_thin_blocks(row, LONG_BLOCK, out);
  } else {
    compute_short_blocks(row, out);
  }
}

static bool is_thin(const void* problem) {
  const DepthwiseRow* row = *(DepthwiseRow* const*)problem;
  return row->channels < LANES && row->width.stride == 1 && has_whole_block(row, SHORT_BLOCK);
}

/* Both count a cycle for each vector of a tap, in LANES pixels. */
static uint64_t span_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  return round_up((*(DepthwiseRow* const*)problem)->channels, LANES);
}

static uint64_t thin_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  return (*(DepthwiseRow* const*)problem)->channels;
}

static void use_spans(StepBuilder* step, const void* problem) {
  (void)step;
  DepthwiseRow* row = *(DepthwiseRow* const*)problem;
  row->compute_whole = depthwise_pixels;
  row->writes_past_row = row->channels < LANES;
}

static void use_thin_blocks(StepBuilder* step, const void* problem) {
  DepthwiseRow* row = *(DepthwiseRow* const*)problem;
  row->compute_whole = step->engine->large_tiles ? compute_long_blocks : compute_short_blocks;
}

static const Path depthwise_paths[] = {
    /* Loads each input once for up to 8 pixels. XNNPACK's loop loads it again for each, and is
     * slower than even tfjs-backend-wasm's. */
    {"spans", NULL, span_cycles, use_spans},
    /* A vector holds several pixels of a blur or an edge filter, so that no lane is idle. */
    {"thin", is_thin, thin_cycles, use_thin_blocks},
};

void choose_row_loop(StepBuilder* step, DepthwiseRow* row) {
  TAKE_PATH(step, depthwise_paths, (const void*)&row);
}

void depthwise_row(const DepthwiseRow* row, float* out) {
  if (row->row_count == 0) {
    depthwise_edge_pixels(row, 0, row->width.out, out);
    return;
  }
  depthwise_edge_pixels(row, 0, row->whole.begin, out);
  row->compute_whole(row, out);
  depthwise_edge_pixels(row, row->whole.end, row->width.out, out);
}
