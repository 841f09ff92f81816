#include "kernels/depthwise/pixels.h"

enum { MOST_PIXELS_OF_SMALL_TILE = 6, WIDEST_UNROLLED = 5, TAPS_IN_A_PIECE = 3 };

/* Some pixels of the output, each `out_stride` from the last. */
typedef struct {
  ptrdiff_t in_offset; /* Of the first window, in each row of the input. */
  size_t front, back;  /* How many columns at either end of the windows are missing padding. */
  float* out;
} Span;

/* The sums of a span: `width` vectors for each of its pixels in turn. */
typedef struct {
  size_t pixels, width;
  v128_t* sums;
} Held;

/* Loads each input once, and adds it to every pixel whose window holds it. */
ALWAYS_INLINE void add_unrolled_row(const float* in, Stride pixel_stride, const float* weights,
                                    Span span, size_t taps, size_t stride, Held held) {
  const size_t columns = (held.pixels - 1) * stride + taps, width = held.width;
  v128_t tap_weights[WIDEST_UNROLLED * PAIRED];
  UNROLL
  for (size_t i = 0; i < taps * width; i++) tap_weights[i] = wasm_v128_load(weights + i * LANES);
  UNROLL
  for (size_t x = 0; x < columns; x++, in = advance(in, pixel_stride)) {
    if (x < taps / 2 && x < span.front) continue;
    if (columns - x <= taps / 2 && columns - x <= span.back) continue;
    v128_t values[PAIRED];
    load_vectors(values, in, width);
    UNROLL
    for (size_t i = 0; i < taps * width; i++) {
      const size_t tap = i / width, pixel = (x - tap) / stride;
      if (x < tap || (x - tap) % stride != 0 || pixel >= held.pixels) continue;
      v128_t* sum = &held.sums[pixel * width + i % width];
      *sum = in_order(simd_madd(values[i % width], tap_weights[i], *sum));
    }
  }
}

/* Adds `taps` taps one by one, which suits any stride and dilation. */
ALWAYS_INLINE void add_single_taps(const float* in, Stride pixel_step, Stride tap_step,
                                   const float* weights, size_t taps, Held held) {
  NO_UNROLL
  for (; taps != 0; taps--, weights += held.width * LANES, in = advance(in, tap_step)) {
    add_unrolled_row(in, pixel_step, weights, (Span){0}, 1, 1, held);
  }
}

/* A window of any width, a few taps at a time. */
ALWAYS_INLINE void add_row_in_pieces(const DepthwiseRow* row, const float* in, const float* weights,
                                     size_t stride, Held held) {
  const Stride pixel_stride = row->in_stride;
  size_t left = row->width.size;
  NO_UNROLL
  for (; left >= TAPS_IN_A_PIECE; left -= TAPS_IN_A_PIECE) {
    add_unrolled_row(in, pixel_stride, in_register(weights), (Span){0}, TAPS_IN_A_PIECE, stride,
                     held);
    in = advance(in, (Stride){TAPS_IN_A_PIECE * pixel_stride.bytes});
    weights += TAPS_IN_A_PIECE * held.width * LANES;
  }
  add_single_taps(in, (Stride){stride * pixel_stride.bytes}, pixel_stride, weights, left, held);
}

ALWAYS_INLINE void add_any_row(const DepthwiseRow* row, const float* in, const float* weights,
                               Held held) {
  const Stride pixel_step = {row->width.stride * row->in_stride.bytes};
  const Stride tap_step = {row->width.dilation * row->in_stride.bytes};
  add_single_taps(in, pixel_step, tap_step, weights, row->width.size, held);
}

ALWAYS_INLINE void start_pixels(Held held) {
  UNROLL
  for (size_t i = 0; i < held.pixels * held.width; i++) held.sums[i] = wasm_f32x4_splat(0);
}

ALWAYS_INLINE void store_pixels(const DepthwiseRow* row, size_t channel, Held held, float* out) {
  apply_channel_ops(&row->ops, channel, held.sums, held.pixels * held.width, held.width);
  const Stride pixel_stride = row->out_stride;
  UNROLL
  for (size_t pixel = 0; pixel < held.pixels; pixel++, out = advance(out, pixel_stride)) {
    store_vectors(out, held.sums + pixel * held.width, held.width);
  }
}

/* Computes all channels of a span. Zero `taps` stands for any width, and zero `stride` for any
 * window. */
ALWAYS_INLINE void compute_pixels(const DepthwiseRow* row, Span span, size_t taps, size_t stride,
                                  size_t pixels, size_t width) {
  const size_t channels = row->channels, lanes = width * LANES;
  const size_t row_floats = (taps != 0 ? taps : (size_t)row->width.size) * lanes;
  const size_t skipped = row->first_row * row_floats;
  const size_t last = group_start(channels, channels, lanes);
  const Stride pixel_stride = row->in_stride;
  const float* packed = row->packed;
  for (size_t next = 0; next < channels; next += lanes, packed += row->group_floats) {
    const size_t channel = min_size(next, last);
    v128_t sums[MOST_PIXELS * PAIRED];
    const Held held = {pixels, width, sums};
    start_pixels(held);
    const float* weights = packed + skipped;
    const float* const* rows = row->rows;
    NO_UNROLL
    do {
      const float* in = *rows + span.in_offset + channel;
      if (taps != 0) {
        add_unrolled_row(in, pixel_stride, in_register(weights), span, taps, stride, held);
      } else if (stride != 0) {
        add_row_in_pieces(row, in, weights, stride, held);
      } else {
        add_any_row(row, in, weights, held);
      }
      weights += row_floats;
    } while (++rows != row->rows + row->row_count);
    store_pixels(row, channel, held, span.out + channel);
  }
}

ALWAYS_INLINE Span next_span(const DepthwiseRow* row, Span span, size_t pixels) {
  span.in_offset += (ptrdiff_t)(pixels * row->width.stride * in_pixel_floats(row));
  span.out = advance(span.out, (Stride){pixels * row->out_stride.bytes});
  return span;
}

/* Computes `spans` spans from `first` on. Only full-size spans come several to a call. */
typedef void PixelKernel(const DepthwiseRow* row, const Span* first, size_t spans);

#define DEFINE_KERNEL(name, taps, stride, pixels, width, comes_in_runs)        \
  static void name(const DepthwiseRow* row, const Span* first, size_t spans) { \
    NO_UNROLL                                                                  \
    for (Span span = *first;; span = next_span(row, span, pixels)) {           \
      compute_pixels(row, span, taps, stride, pixels, width);                  \
      if (!(comes_in_runs) || --spans == 0) break;                             \
    }                                                                          \
  }
#define KERNEL(taps, stride, pixels)                                               \
  DEFINE_KERNEL(pixels_##taps##_##stride##_##pixels, taps, stride, pixels, SINGLE, \
                (pixels) == MOST_PIXELS || (pixels) == MOST_PIXELS_OF_SMALL_TILE)
#define WIDE_KERNEL(taps, stride, pixels) \
  DEFINE_KERNEL(wide_##taps##_##stride##_##pixels, taps, stride, pixels, PAIRED, true)
#define NAME(taps, stride, pixels) pixels_##taps##_##stride##_##pixels,
#define WIDE_NAME(taps, stride, pixels) wide_##taps##_##stride##_##pixels,
// clang-format off
#define ALL_SPANS(X, ...) \
  X(__VA_ARGS__, 1) X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4) \
  X(__VA_ARGS__, 5) X(__VA_ARGS__, 6) X(__VA_ARGS__, 7) X(__VA_ARGS__, 8)
#define PIXEL_KERNELS(X) \
  ALL_SPANS(X, 0, 0) ALL_SPANS(X, 0, 1) ALL_SPANS(X, 3, 1) ALL_SPANS(X, 5, 1) \
  ALL_SPANS(X, 3, 2) ALL_SPANS(X, 5, 2) ALL_SPANS(X, 0, 2)
#define WIDE_SPANS(X, ...) X(__VA_ARGS__, 4) X(__VA_ARGS__, 7) X(__VA_ARGS__, 8)
#define WIDE_KERNELS(X) \
  WIDE_SPANS(X, 3, 1) WIDE_SPANS(X, 5, 1) WIDE_SPANS(X, 3, 2)
// clang-format on

PIXEL_KERNELS(KERNEL)
WIDE_KERNELS(WIDE_KERNEL)

static PixelKernel* const pixel_kernels[] = {PIXEL_KERNELS(NAME)};
static PixelKernel* const wide_kernels[] = {WIDE_KERNELS(WIDE_NAME)};

/* The kinds of window, in the order of their kernels. The wide ones are for the third to the
 * fifth. */
enum {
  ANY_WINDOW,
  ANY_WIDTH,
  THREE_WIDE,
  FIVE_WIDE,
  THREE_BY_TWOS,
  FIVE_BY_TWOS,
  ANY_WIDTH_BY_TWOS
};

/* The wide kernels are large, so they come in three lengths, and the last span of a row may overlap
 * the one before it. */
enum { SHORT_WIDE_SPAN = 4, ODD_WIDE_SPAN = 7, WIDE_SPANS_PER_WINDOW = 3 };

static size_t kind_that_shares_inputs(const WindowAxis* width) {
  if (width->size == 3) return width->stride == 1 ? THREE_WIDE : THREE_BY_TWOS;
  if (width->size == 5) return width->stride == 1 ? FIVE_WIDE : FIVE_BY_TWOS;
  return width->stride == 1 ? ANY_WIDTH : ANY_WIDTH_BY_TWOS;
}

void choose_spans(StepBuilder* step, DepthwiseRow* row) {
  const WindowAxis* width = &row->width;
  /* At stride 1, pixels that lie a dilation apart share inputs as neighbours do without one. Under
   * four channels a store runs into the next pixel, so the pixels have to go in order. */
  const bool shares_inputs =
      width->dilation == 1 ? width->stride <= 2
                           : width->stride == 1 && width->dilation < width->in &&
                                 row->channels >= LANES && take_option(step, "dilated_spans", true);
  const size_t kind = row->window_kind =
      shares_inputs ? kind_that_shares_inputs(width) : ANY_WINDOW;
  row->spacing = shares_inputs ? width->dilation : 1;
  row->most_pixels = step->engine->large_tiles ? MOST_PIXELS : MOST_PIXELS_OF_SMALL_TILE;
  const bool can_be_wide = kind >= THREE_WIDE && kind <= THREE_BY_TWOS &&
                           row->channels >= PAIRED * LANES &&
                           (size_t)width->out >= SHORT_WIDE_SPAN * row->spacing;
  row->lanes = can_be_wide && take_wide(step) ? PAIRED * LANES : LANES;
}

bool can_skip_padding(const DepthwiseRow* row) {
  const WindowAxis* width = &row->width;
  const int32_t most = width->size / 2 * width->dilation;
  const bool is_unrolled = row->window_kind >= THREE_WIDE && row->window_kind <= FIVE_BY_TWOS;
  return is_unrolled && row->channels >= LANES && width->pad <= most &&
         window_overhang(width, width->out - 1) <= most;
}

/* How many columns of a span lie in so many pixels of padding. */
ALWAYS_INLINE size_t padded_columns(int32_t pixels, size_t spacing) {
  return pixels > 0 ? divide_up(pixels, spacing) : 0;
}

ALWAYS_INLINE Span span_of(const DepthwiseRow* row, size_t x, size_t count, size_t spacing,
                           float* out) {
  const int32_t origin = window_origin(&row->width, (int32_t)x);
  Span span = {.in_offset = origin * (ptrdiff_t)in_pixel_floats(row),
               .out = out + x * row->channels};
  if (row->skips_padding) {
    const int32_t last = (int32_t)(x + (count - 1) * spacing);
    span.front = padded_columns(-origin, spacing);
    span.back = padded_columns(window_overhang(&row->width, last), spacing);
  }
  return span;
}

/* Computes every `spacing`th pixel from `x` on. `spaced` is the row with strides to match. */
ALWAYS_INLINE void compute_spans(const DepthwiseRow* row, const DepthwiseRow* spaced, size_t x,
                                 size_t spacing, float* out) {
  const size_t kind = row->window_kind, most = row->most_pixels;
  for (size_t left = divide_up(row->whole.end - x, spacing); left != 0;) {
    const size_t count = even_piece(left, most);
    const Span span = span_of(row, x, count, spacing, out);
    const size_t spans = span.front == 0 ? even_piece_run(left, most) : 1;
    pixel_kernels[kind * MOST_PIXELS + count - 1](spaced, &span, spans);
    left -= spans * count;
    x += spans * count * spacing;
  }
}

static PixelKernel* wide_kernel(const DepthwiseRow* row, size_t count) {
  const size_t length = count == SHORT_WIDE_SPAN ? 0 : count - ODD_WIDE_SPAN + 1;
  return wide_kernels[(row->window_kind - THREE_WIDE) * WIDE_SPANS_PER_WINDOW + length];
}

/* The same in wide spans, of which there is room for at least one. */
static void compute_wide_spans(const DepthwiseRow* row, const DepthwiseRow* spaced, size_t x,
                               size_t spacing, float* out) {
  const size_t all = divide_up(row->whole.end - x, spacing);
  for (size_t left = all; left != 0;) {
    size_t count = left % ODD_WIDE_SPAN == 0 || left < MOST_PIXELS ? ODD_WIDE_SPAN : MOST_PIXELS;
    if (left % MOST_PIXELS == 0) count = MOST_PIXELS;
    if (left <= SHORT_WIDE_SPAN || all < ODD_WIDE_SPAN) count = SHORT_WIDE_SPAN;
    left = max_size(left, count);
    const Span span = span_of(row, x + (all - left) * spacing, count, spacing, out);
    /* The last pixels may see padding, and so come in a call of their own. */
    const size_t spans = span.front == 0 ? max_size((left - WIDEST_UNROLLED / 2) / count, 1) : 1;
    wide_kernel(row, count)(spaced, &span, spans);
    left -= spans * count;
  }
}

static void compute_wide_pixels(const DepthwiseRow* row, float* out) {
  const size_t spacing = row->spacing, first = row->whole.begin;
  if (row->whole.end - first < SHORT_WIDE_SPAN * spacing) {
    depthwise_edge_pixels(row, row->whole.begin, row->whole.end, out);
    return;
  }
  DepthwiseRow spaced = *row;
  spaced.in_stride.bytes *= spacing;
  spaced.out_stride.bytes *= spacing;
  for (size_t x = first; x < first + spacing; x++)
    compute_wide_spans(row, &spaced, x, spacing, out);
}

__attribute__((noinline)) static void compute_spaced_spans(const DepthwiseRow* row, size_t spacing,
                                                           float* out) {
  DepthwiseRow spaced = *row;
  spaced.in_stride.bytes *= spacing;
  spaced.out_stride.bytes *= spacing;
  const size_t end = min_size(row->whole.begin + spacing, row->whole.end);
  for (size_t x = row->whole.begin; x < end; x++) compute_spans(row, &spaced, x, spacing, out);
}

void depthwise_pixels(const DepthwiseRow* row, float* out) {
  const size_t spacing = row->spacing;
  if (HAS_WIDE_LOOPS && row->lanes != LANES) {
    compute_wide_pixels(row, out);
  } else if (spacing == 1) {
    compute_spans(row, row, row->whole.begin, 1, out);
  } else {
    compute_spaced_spans(row, spacing, out);
  }
}
