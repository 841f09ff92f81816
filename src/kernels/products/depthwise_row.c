#include "kernels/products/depthwise_row.h"

#include "kernels/products/depthwise_pixels.h"

/* Computes one pixel, and never touches padding. */
static void compute_edge_pixel(const DepthwiseRow* row, int32_t x, float* out) {
  const WindowAxis* width = row->width;
  const size_t channels = row->channels;
  const TapRange taps = window_taps(width, x);
  for (size_t group = 0; group < divide_up(channels, LANES); group++) {
    const size_t channel = group_start(group, channels);
    const float* packed = row->packed + group * row->group_floats;
    v128_t sum = wasm_v128_load(packed);
    for (size_t y = 0; y < row->row_count; y++) {
      const float* weights = packed + (1 + (row->first_row + y) * width->size) * LANES;
      for (int32_t tap = taps.begin; tap < taps.end; tap++) {
        const size_t at = window_origin(width, x) + tap * width->dilation;
        sum = simd_madd(wasm_v128_load(row->rows[y] + at * in_pixel_floats(row) + channel),
                        wasm_v128_load(weights + (size_t)tap * LANES), sum);
      }
    }
    wasm_v128_store(out + channel,
                    simd_clamp(sum, wasm_f32x4_splat(row->low), wasm_f32x4_splat(row->high)));
  }
}

enum { THIN_VECTORS = 2 * THIN_GROUPS, THIN_FLOATS = THIN_VECTORS * LANES };

static void compute_thin_block(const DepthwiseRow* row, ptrdiff_t in_offset, float* out) {
  const size_t taps = row->width->size;
  const size_t tap_step = row->width->dilation * row->channels;
  const size_t group_floats = row->group_floats;
  v128_t sums[THIN_VECTORS];
  UNROLL
  for (size_t i = 0; i < THIN_VECTORS; i++) {
    sums[i] = wasm_v128_load(row->packed + i % THIN_GROUPS * group_floats);
  }
  const float* weights = row->packed + (1 + row->first_row * taps) * LANES;
  for (size_t y = 0; y < row->row_count; y++) {
    const float* in = row->rows[y] + in_offset;
    NO_UNROLL
    for (size_t tap = 0; tap < taps; tap++, in += tap_step, weights += LANES) {
      UNROLL
      for (size_t i = 0; i < THIN_VECTORS; i++) {
        const v128_t weight = wasm_v128_load(weights + i % THIN_GROUPS * group_floats);
        sums[i] = simd_madd(wasm_v128_load(in + i * LANES), weight, sums[i]);
      }
    }
  }
  clamp_sums(sums, THIN_VECTORS, &row->low, &row->high);
  UNROLL
  for (size_t i = 0; i < THIN_VECTORS; i++) wasm_v128_store(out + i * LANES, sums[i]);
}

/* At stride 1, a vector can hold neighbouring pixels of few channels. */
static bool is_thin(const DepthwiseRow* row) {
  const size_t floats = (row->whole.end - row->whole.begin) * row->channels;
  return row->channels < LANES && row->width->stride == 1 && floats >= THIN_FLOATS;
}

static void compute_thin_pixels(const DepthwiseRow* row, float* out) {
  const size_t first = row->whole.begin * row->channels, end = row->whole.end * row->channels;
  const ptrdiff_t origin = window_origin(row->width, 0) * (ptrdiff_t)row->channels;
  for (size_t next = first; next < end; next += THIN_FLOATS) {
    const size_t at = min_size(next, end - THIN_FLOATS);
    compute_thin_block(row, origin + (ptrdiff_t)at, out + at);
  }
}

static void compute_edge_pixels(const DepthwiseRow* row, int32_t begin, int32_t end, float* out) {
  for (int32_t x = begin; x < end; x++) compute_edge_pixel(row, x, out + x * row->channels);
}

void depthwise_row(const DepthwiseRow* row, float* out) {
  if (row->row_count == 0) {
    compute_edge_pixels(row, 0, row->width->out, out);
    return;
  }
  compute_edge_pixels(row, 0, row->whole.begin, out);
  (is_thin(row) ? compute_thin_pixels : depthwise_pixels)(row, out);
  compute_edge_pixels(row, row->whole.end, row->width->out, out);
}
