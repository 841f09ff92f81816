#include "kernels/products/depthwise_pixels.h"

#include "kernels/products/registers.h"

enum { MOST_PIXELS_OF_SMALL_TILE = 6, WIDEST_UNROLLED = 5 };

/* Some neighbouring pixels of the output. */
typedef struct {
  ptrdiff_t in_offset; /* Of the first window, in each row of the input. */
  size_t front, back;  /* How many columns at either end of the windows are missing padding. */
  float* out;
} Span;

/* Loads each input once, and adds it to every pixel whose window holds it. */
ALWAYS_INLINE void add_unrolled_row(const float* in, Stride pixel_stride, const float* weights,
                                    Span span, size_t taps, size_t stride, size_t pixels,
                                    v128_t* sums) {
  const size_t columns = (pixels - 1) * stride + taps;
  v128_t tap_weights[WIDEST_UNROLLED];
  UNROLL
  for (size_t tap = 0; tap < taps; tap++) tap_weights[tap] = wasm_v128_load(weights + tap * LANES);
  UNROLL
  for (size_t x = 0; x < columns; x++, in = advance(in, pixel_stride)) {
    if (x < taps / 2 && x < span.front) continue;
    if (columns - x <= taps / 2 && columns - x <= span.back) continue;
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
  const size_t pixel_step = row->width->stride * in_pixel_floats(row);
  const size_t tap_step = row->width->dilation * in_pixel_floats(row);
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

ALWAYS_INLINE void start_pixels(const float* biases, size_t pixels, v128_t* sums) {
  UNROLL
  for (size_t pixel = 0; pixel < pixels; pixel++) sums[pixel] = wasm_v128_load(biases);
}

ALWAYS_INLINE void store_pixels(const DepthwiseRow* row, v128_t* sums, size_t pixels, float* out) {
  if (row->clamps) clamp_sums(sums, pixels, &row->low, &row->high);
  const Stride pixel_stride = row->out_stride;
  UNROLL
  for (size_t pixel = 0; pixel < pixels; pixel++, out = advance(out, pixel_stride)) {
    wasm_v128_store(out, sums[pixel]);
  }
}

/* Computes all channels of a span. Zero `taps` stands for any window. */
ALWAYS_INLINE void compute_pixels(const DepthwiseRow* row, Span span, size_t taps, size_t stride,
                                  size_t pixels) {
  const size_t channels = row->channels;
  const size_t row_floats = (taps != 0 ? taps : (size_t)row->width->size) * LANES;
  const size_t skipped = LANES + row->first_row * row_floats;
  const size_t last = group_start(channels, channels);
  const Stride pixel_stride = row->in_stride;
  const float* packed = row->packed;
  for (size_t next = 0; next < channels; next += LANES, packed += row->group_floats) {
    const size_t channel = min_size(next, last);
    v128_t sums[MOST_PIXELS];
    start_pixels(packed, pixels, sums);
    const float* weights = packed + skipped;
    const float* const* rows = row->rows;
    NO_UNROLL
    do {
      const float* in = *rows + span.in_offset + channel;
      if (taps != 0) {
        add_unrolled_row(in, pixel_stride, in_register(weights), span, taps, stride, pixels, sums);
      } else {
        add_any_row(row, in, weights, pixels, sums);
      }
      weights += row_floats;
    } while (++rows != row->rows + row->row_count);
    store_pixels(row, sums, pixels, span.out + channel);
  }
}

/* The same for whole square windows and whole groups, with no loop but that over the groups. */
ALWAYS_INLINE void compute_squares(const DepthwiseRow* row, Span span, size_t taps, size_t stride,
                                   size_t pixels) {
  const Stride pixel_stride = row->in_stride;
  const float* rows[WIDEST_UNROLLED];
  UNROLL
  for (size_t y = 0; y < taps; y++) rows[y] = row->rows[y] + span.in_offset;
  const float* weights = row->packed;
  Stride channel = {0};
  NO_UNROLL
  do {
    v128_t sums[MOST_PIXELS];
    start_pixels(weights, pixels, sums);
    weights += LANES;
    UNROLL
    for (size_t y = 0; y < taps; y++, weights += taps * LANES) {
      weights = in_register(weights);
      add_unrolled_row(advance(rows[y], channel), pixel_stride, weights, span, taps, stride, pixels,
                       sums);
    }
    store_pixels(row, sums, pixels, advance(span.out, channel));
    channel.bytes += sizeof(v128_t);
  } while (channel.bytes != row->out_stride.bytes);
}

ALWAYS_INLINE Span next_span(const DepthwiseRow* row, Span span, size_t pixels) {
  span.in_offset += (ptrdiff_t)(pixels * row->width->stride * in_pixel_floats(row));
  span.out += pixels * row->channels;
  return span;
}

/* Computes `spans` spans from `first` on. Only those of a whole tile come in runs. */
typedef void PixelKernel(const DepthwiseRow* row, const Span* first, size_t spans);

#define KERNEL(loop, taps, stride, pixels)                                                    \
  static void loop##_##taps##_##stride##_##pixels(const DepthwiseRow* row, const Span* first, \
                                                  size_t spans) {                             \
    NO_UNROLL                                                                                 \
    for (Span span = *first;; span = next_span(row, span, pixels)) {                          \
      compute_##loop(row, span, taps, stride, pixels);                                        \
      if (((pixels) != MOST_PIXELS && (pixels) != MOST_PIXELS_OF_SMALL_TILE) || --spans == 0) \
        break;                                                                                \
    }                                                                                         \
  }
#define NAME(loop, taps, stride, pixels) loop##_##taps##_##stride##_##pixels,
// clang-format off
#define LONG_SPANS(X, ...) X(__VA_ARGS__, 5) X(__VA_ARGS__, 6) X(__VA_ARGS__, 7) X(__VA_ARGS__, 8)
#define ALL_SPANS(X, ...) \
  X(__VA_ARGS__, 1) X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4) LONG_SPANS(X, __VA_ARGS__)
#define UNROLLED_WINDOWS(SPANS, ...) \
  SPANS(__VA_ARGS__, 3, 1) SPANS(__VA_ARGS__, 3, 2) SPANS(__VA_ARGS__, 5, 1) SPANS(__VA_ARGS__, 5, 2)
// clang-format on
#define PIXEL_KERNELS(X) ALL_SPANS(X, pixels, 0, 0) UNROLLED_WINDOWS(ALL_SPANS, X, pixels)
#define SQUARE_KERNELS(X) UNROLLED_WINDOWS(LONG_SPANS, X, squares)

PIXEL_KERNELS(KERNEL)
SQUARE_KERNELS(KERNEL)

static PixelKernel* const pixel_kernels[] = {PIXEL_KERNELS(NAME)};
static PixelKernel* const square_kernels[] = {SQUARE_KERNELS(NAME)};

enum { LONG_SPAN = 5, LONG_SPANS_PER_WINDOW = MOST_PIXELS - LONG_SPAN + 1 };

/* Its place among the unrolled windows, counted from one; or zero. */
static size_t window_kind(const WindowAxis* width) {
  if (width->dilation != 1 || width->stride > 2) return 0;
  return width->size == 3 || width->size == 5 ? width->size - 3 + width->stride : 0;
}

bool can_skip_padding(const WindowAxis* width, size_t channels) {
  const int32_t most = width->size / 2;
  return window_kind(width) != 0 && channels >= LANES && width->pad <= most &&
         window_overhang(width, width->out - 1) <= most;
}

static Span span_of(const DepthwiseRow* row, int32_t x, size_t count, float* out) {
  const int32_t origin = window_origin(row->width, x);
  Span span = {.in_offset = origin * (ptrdiff_t)in_pixel_floats(row),
               .out = out + x * row->channels};
  if (row->skips_padding) {
    const int32_t beyond = window_overhang(row->width, x + (int32_t)count - 1);
    span.front = origin < 0 ? -origin : 0;
    span.back = beyond > 0 ? beyond : 0;
  }
  return span;
}

void depthwise_pixels(const DepthwiseRow* row, float* out) {
  const size_t kind = window_kind(row->width);
  const size_t taps = row->width->size;
  const size_t most = large_tiles ? MOST_PIXELS : MOST_PIXELS_OF_SMALL_TILE;
  /* An engine that wants small tiles spills five rows that are unrolled together. */
  const bool squares = kind != 0 && (large_tiles || taps == 3) && row->channels % LANES == 0 &&
                       row->row_count == taps && row->group_floats == (1 + taps * taps) * LANES;
  for (int32_t x = row->whole.begin; x < row->whole.end;) {
    const size_t count = even_piece(row->whole.end - x, most);
    const Span span = span_of(row, x, count, out);
    const size_t spans = span.front == 0 ? even_piece_run(row->whole.end - x, most) : 1;
    if (squares && count >= LONG_SPAN) {
      square_kernels[(kind - 1) * LONG_SPANS_PER_WINDOW + count - LONG_SPAN](row, &span, spans);
    } else {
      pixel_kernels[kind * MOST_PIXELS + count - 1](row, &span, spans);
    }
    x += (int32_t)(spans * count);
  }
}
