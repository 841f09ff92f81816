#include "kernels/products/depthwise_row.h"

#include "kernels/products/registers.h"

/* Sums, a row of weights and an input must fit V8's fifteen vector registers. */
enum { MOST_PIXELS = 8, MOST_PIXELS_OF_SMALL_TILE = 6, WIDEST_UNROLLED = 5 };

/* Loads each input once, and adds it to every pixel whose window holds it. */
ALWAYS_INLINE void add_unrolled_row(const float* in, Stride pixel_stride, const float* weights,
                                    size_t taps, size_t stride, size_t pixels, v128_t* sums) {
  v128_t tap_weights[WIDEST_UNROLLED];
  UNROLL
  for (size_t tap = 0; tap < taps; tap++) tap_weights[tap] = wasm_v128_load(weights + tap * LANES);
  UNROLL
  for (size_t x = 0; x < (pixels - 1) * stride + taps; x++, in = advance(in, pixel_stride)) {
    const v128_t value = wasm_v128_load(in);
    UNROLL
    for (size_t tap = 0; tap < taps; tap++) {
      const size_t pixel = (x - tap) / stride;
      if (x < tap || (x - tap) % stride != 0 || pixel >= pixels) continue;
      sums[pixel] = in_order(simd_madd(value, tap_weights[tap], sums[pixel]));
    }
  }
}

ALWAYS_INLINE void add_any_row(const DepthwiseRow* row, const float* in, const float* weights,
                               size_t pixels, v128_t* sums) {
  const size_t pixel_step = row->width->stride * row->channels;
  const size_t tap_step = row->width->dilation * row->channels;
  NO_UNROLL
  for (size_t tap = 0; tap < (size_t)row->width->size; tap++) {
    const v128_t weight = wasm_v128_load(weights + tap * LANES);
    UNROLL
    for (size_t pixel = 0; pixel < pixels; pixel++) {
      const v128_t value = wasm_v128_load(in + tap * tap_step + pixel * pixel_step);
      sums[pixel] = simd_madd(value, weight, sums[pixel]);
    }
  }
}

ALWAYS_INLINE void add_window(const DepthwiseRow* row, ptrdiff_t at, Stride pixel_stride,
                              const float* weights, size_t taps, size_t stride, size_t pixels,
                              v128_t* sums) {
  const size_t row_floats = (taps != 0 ? taps : (size_t)row->width->size) * LANES;
  /* Rows of three taps are too short to pay for a loop. */
  if (taps == 3 && row->row_count == taps) {
    UNROLL
    for (size_t y = 0; y < taps; y++, weights += row_floats) {
      add_unrolled_row(row->rows[y] + at, pixel_stride, weights, taps, stride, pixels, sums);
    }
    return;
  }
  NO_UNROLL
  for (size_t y = 0; y < row->row_count; y++, weights += row_floats) {
    if (taps != 0) {
      add_unrolled_row(row->rows[y] + at, pixel_stride, weights, taps, stride, pixels, sums);
    } else {
      add_any_row(row, row->rows[y] + at, weights, pixels, sums);
    }
  }
}

/* Computes all channels of some neighbouring pixels. Zero `taps` stands for any window. */
ALWAYS_INLINE void compute_pixels(const DepthwiseRow* row, ptrdiff_t in_offset, float* out,
                                  size_t taps, size_t stride, size_t pixels) {
  const size_t channels = row->channels;
  const size_t row_floats = (taps != 0 ? taps : (size_t)row->width->size) * LANES;
  const size_t skipped = LANES + row->first_row * row_floats;
  const size_t last = group_start(channels, channels);
  const Stride pixel_stride = row->pixel_stride;
  const float* packed = row->packed;
  for (size_t next = 0; next < channels; next += LANES, packed += row->group_floats) {
    const size_t channel = min_size(next, last);
    v128_t sums[MOST_PIXELS];
    UNROLL
    for (size_t pixel = 0; pixel < pixels; pixel++) sums[pixel] = wasm_v128_load(packed);
    const float* weights = packed + skipped;
    add_window(row, in_offset + (ptrdiff_t)channel, pixel_stride, weights, taps, stride, pixels,
               sums);
    if (row->clamps) {
      const v128_t low = wasm_v128_load32_splat(&row->low);
      const v128_t high = wasm_v128_load32_splat(&row->high);
      UNROLL
      for (size_t pixel = 0; pixel < pixels; pixel++)
        sums[pixel] = simd_clamp(sums[pixel], low, high);
    }
    float* to = out + channel;
    UNROLL
    for (size_t pixel = 0; pixel < pixels; pixel++, to = advance(to, pixel_stride)) {
      wasm_v128_store(to, sums[pixel]);
    }
  }
}

typedef void PixelKernel(const DepthwiseRow* row, ptrdiff_t in_offset, float* out);

#define KERNEL(taps, stride, pixels)                                                     \
  static void pixels_##taps##_##stride##_##pixels(const DepthwiseRow* row, ptrdiff_t in, \
                                                  float* out) {                          \
    compute_pixels(row, in, out, taps, stride, pixels);                                  \
  }
#define NAME(taps, stride, pixels) pixels_##taps##_##stride##_##pixels,
#define EACH_COUNT(X, taps, stride) \
  X(taps, stride, 1)                \
  X(taps, stride, 2)                \
  X(taps, stride, 3)                \
  X(taps, stride, 4) X(taps, stride, 5) X(taps, stride, 6) X(taps, stride, 7) X(taps, stride, 8)
#define EACH_WINDOW(X) \
  EACH_COUNT(X, 0, 0)  \
  EACH_COUNT(X, 3, 1) EACH_COUNT(X, 3, 2) EACH_COUNT(X, 5, 1) EACH_COUNT(X, 5, 2)

EACH_WINDOW(KERNEL)

static PixelKernel* const kernels[] = {EACH_WINDOW(NAME)};

static size_t window_kind(const WindowAxis* width) {
  if (width->dilation != 1 || width->stride > 2) return 0;
  return width->size == 3 || width->size == 5 ? width->size - 3 + width->stride : 0;
}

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
        sum = simd_madd(wasm_v128_load(row->rows[y] + at * channels + channel),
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
  const v128_t low = wasm_v128_load32_splat(&row->low);
  const v128_t high = wasm_v128_load32_splat(&row->high);
  UNROLL
  for (size_t i = 0; i < THIN_VECTORS; i++) {
    wasm_v128_store(out + i * LANES, simd_clamp(sums[i], low, high));
  }
}

/* At stride 1, a vector can hold neighbouring pixels of few channels. Returns how many pixels it
 * computed from `x` on: all the whole ones, or none. */
static size_t compute_thin_pixels(const DepthwiseRow* row, int32_t x, float* out) {
  const size_t pixels = row->whole.end - x;
  const size_t floats = pixels * row->channels;
  if (row->channels >= LANES || row->width->stride != 1 || floats < THIN_FLOATS) return 0;
  const ptrdiff_t origin = window_origin(row->width, x) * (ptrdiff_t)row->channels;
  for (size_t next = 0; next < floats; next += THIN_FLOATS) {
    const size_t at = min_size(next, floats - THIN_FLOATS);
    compute_thin_block(row, origin + (ptrdiff_t)at, out + at);
  }
  return pixels;
}

void depthwise_row(const DepthwiseRow* row, float* out) {
  PixelKernel* const* by_count = kernels + window_kind(row->width) * MOST_PIXELS;
  const size_t most = large_tiles ? MOST_PIXELS : MOST_PIXELS_OF_SMALL_TILE;
  for (int32_t x = 0; x < row->width->out;) {
    float* to = out + x * row->channels;
    if (x < row->whole.begin || x >= row->whole.end) {
      compute_edge_pixel(row, x++, to);
      continue;
    }
    size_t count = compute_thin_pixels(row, x, to);
    if (count == 0) {
      count = even_piece(row->whole.end - x, most);
      by_count[count - 1](row, window_origin(row->width, x) * (ptrdiff_t)row->channels, to);
    }
    x += (int32_t)count;
  }
}
