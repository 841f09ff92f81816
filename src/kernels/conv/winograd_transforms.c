#include "kernels/conv/winograd_transforms.h"

#include "kernels/width.h"

/* The coefficients as vectors. In memory, each would be loaded again after every store. */
typedef struct {
  v128_t all[MOST_PAIRS], others[MOST_PAIRS][MOST_PAIRS], powers[MOST_PAIRS][TILE_SIDE];
} Coefficients;

ALWAYS_INLINE Coefficients coefficients_of(const Transforms* transforms) {
  Coefficients held;
  UNROLL
  for (size_t pair = 0; pair < MOST_PAIRS; pair++) {
    held.all[pair] = wasm_f32x4_splat(transforms->all[pair]);
    UNROLL
    for (size_t i = 0; i < MOST_PAIRS; i++) {
      held.others[pair][i] = wasm_f32x4_splat(transforms->others[pair][i]);
      held.powers[pair][i + 1] = wasm_f32x4_splat(transforms->powers[pair][i + 1]);
    }
  }
  return held;
}

/* A line has `width` vectors for each of its points in turn. */
typedef struct {
  size_t points, width;
} Shape;

/* Every other point of `line` weighted by a polynomial whose highest coefficient is one. */
ALWAYS_INLINE void monic_sum(const v128_t* coefficients, size_t degree, const v128_t* line,
                             size_t width, v128_t* sums) {
  UNROLL
  for (size_t v = 0; v < width; v++) {
    sums[v] = line[2 * degree * width + v];
    UNROLL
    for (size_t i = 0; i < degree; i++) {
      sums[v] = simd_madd(coefficients[i], line[2 * i * width + v], sums[v]);
    }
  }
}

ALWAYS_INLINE void spread_line(const Coefficients* held, Shape shape, const v128_t* line, float* to,
                               Stride stride) {
  const size_t pairs = shape.points / 2 - 1, width = shape.width;
  v128_t even[PAIRED], odd[PAIRED], plus[PAIRED], minus[PAIRED];
  monic_sum(held->all, pairs, line, width, even);
  store_vectors(to, even, width);
  UNROLL
  for (size_t pair = 0; pair < pairs; pair++) {
    monic_sum(held->others[pair], pairs - 1, line + 2 * width, width, even);
    monic_sum(held->others[pair], pairs - 1, line + width, width, odd);
    UNROLL
    for (size_t v = 0; v < width; v++) {
      odd[v] = wasm_f32x4_mul(odd[v], held->powers[pair][1]);
      plus[v] = wasm_f32x4_add(even[v], odd[v]);
      minus[v] = wasm_f32x4_sub(even[v], odd[v]);
    }
    store_vectors(to = advance(to, stride), plus, width);
    store_vectors(to = advance(to, stride), minus, width);
  }
  monic_sum(held->all, pairs, line + width, width, odd);
  store_vectors(advance(to, stride), odd, width);
}

/* A loop over the lines of a patch. Unrolling a wide one would gain little for its size. */
#define EACH_LINE(index, shape, ...)                                    \
  if ((shape).width == SINGLE) {                                        \
    UNROLL                                                              \
    for (size_t index = 0; index < (shape).points; index++) __VA_ARGS__ \
  } else {                                                              \
    NO_UNROLL                                                           \
    for (size_t index = 0; index < (shape).points; index++) __VA_ARGS__ \
  }

ALWAYS_INLINE void transform_input(const Transforms* transforms, Shape shape,
                                   const float* const* pixels, size_t channels, float* to,
                                   size_t matrix_stride) {
  const size_t points = shape.points, width = shape.width, lanes = width * LANES;
  const Coefficients held = coefficients_of(transforms);
  const Stride across = opaque_stride(matrix_stride), down = opaque_stride(points * matrix_stride);
  for (size_t channel = 0; channel < channels; channel += lanes) {
    const Stride offset = opaque_stride(channel);
    _Alignas(PAIRED * sizeof(v128_t)) float half[MOST_POINTS * MOST_POINTS * PAIRED * LANES];
    v128_t line[MOST_POINTS * PAIRED];
    float* halves = in_register(half);
    const float* const* table = (const float* const*)in_register((const float*)pixels);
    EACH_LINE(y, shape, {
      UNROLL
      for (size_t x = 0; x < points; x++) {
        load_vectors(line + x * width, advance(table[y * points + x], offset), width);
      }
      spread_line(&held, shape, line, halves + y * lanes, stride_of(MOST_POINTS * lanes));
    })
    float* column = advance(to, offset);
    halves = in_register(halves);
    EACH_LINE(x, shape, {
      const float* from = halves + x * MOST_POINTS * lanes;
      if (width == PAIRED) from = in_register(from);
      UNROLL
      for (size_t i = 0; i < points * width; i++) line[i] = wasm_v128_load(from + i * LANES);
      spread_line(&held, shape, line, in_register(column), down);
      column = advance(column, across);
    })
  }
}

ALWAYS_INLINE void collect_line(const Coefficients* held, Shape shape, const float* from,
                                Stride stride, v128_t* line) {
  const size_t width = shape.width;
  v128_t plus[PAIRED], minus[PAIRED];
  load_vectors(line, from, width);
  UNROLL
  for (size_t pair = 0; pair < shape.points / 2 - 1; pair++) {
    load_vectors(plus, from = advance(from, stride), width);
    load_vectors(minus, from = advance(from, stride), width);
    UNROLL
    for (size_t v = 0; v < width; v++) {
      const v128_t parts[] = {wasm_f32x4_add(plus[v], minus[v]), wasm_f32x4_sub(plus[v], minus[v])};
      line[v] = wasm_f32x4_add(line[v], parts[0]);
      UNROLL
      for (size_t i = 1; i < TILE_SIDE; i++) {
        const v128_t power = held->powers[pair][i];
        v128_t* sum = &line[i * width + v];
        *sum =
            pair == 0 ? wasm_f32x4_mul(power, parts[i % 2]) : simd_madd(power, parts[i % 2], *sum);
      }
    }
  }
  load_vectors(plus, advance(from, stride), width);
  v128_t* last = line + (TILE_SIDE - 1) * width;
  UNROLL
  for (size_t v = 0; v < width; v++) last[v] = wasm_f32x4_add(last[v], plus[v]);
}

/* What is kept of a line: its first `count` pixels, and up to `lanes` channels of each. A wide line
 * keeps all its channels. */
typedef struct {
  size_t count, lanes;
} Kept;

/* Stores a line after its channel ops, and adds the sum that it had before them to `totals`. */
ALWAYS_INLINE void store_line(v128_t* line, size_t width, const ChannelOps* ops, size_t channel,
                              Kept kept, float* out, Stride stride, v128_t* totals) {
  UNROLL
  for (size_t v = 0; v < width; v++) {
    const v128_t sum = wasm_f32x4_add(wasm_f32x4_add(line[v], line[width + v]),
                                      wasm_f32x4_add(line[2 * width + v], line[3 * width + v]));
    totals[v] = wasm_f32x4_add(totals[v], sum);
  }
  apply_channel_ops(ops, channel, line, TILE_SIDE * width, width);
  UNROLL
  for (size_t i = 0; i < TILE_SIDE; i++, out = advance(out, stride)) {
    if (i < kept.count && width == SINGLE) simd_store_some(out, line[i], kept.lanes);
    if (i < kept.count && width == PAIRED) store_vectors(out, line + i * width, width);
  }
}

/* Only a finite number less itself is zero. */
ALWAYS_INLINE bool are_finite(const v128_t* totals, size_t width) {
  v128_t x = totals[0];
  if (width == PAIRED) {
    /* An engine joins only the sums that end in a store. */
    float stored[PAIRED * LANES];
    store_vectors(stored, totals, width);
    const volatile v128_t* halves = (const v128_t*)in_register(stored);
    x = wasm_f32x4_add(halves[0], halves[1]);
  }
  return !wasm_v128_any_true(wasm_f32x4_sub(x, x));
}

/* With `whole`, lines are whole and so are vectors. */
ALWAYS_INLINE Kept kept_of(bool whole, size_t count, size_t lanes) {
  return whole ? (Kept){TILE_SIDE, LANES} : (Kept){count, lanes};
}

ALWAYS_INLINE bool transform_output(const Transforms* transforms, Shape shape, bool whole,
                                    const float* from, size_t matrix_stride, TileOutput output,
                                    size_t rows, size_t columns, float* out) {
  const size_t width = shape.width, lanes = width * LANES;
  const Coefficients held = coefficients_of(transforms);
  const Stride across = opaque_stride(matrix_stride);
  const Stride down = opaque_stride(shape.points * matrix_stride);
  const Stride pixel_stride = opaque_stride(output.pixel_stride);
  v128_t totals[PAIRED] = {0};
  for (size_t channel = 0; channel < output.channels; channel += lanes) {
    _Alignas(PAIRED * sizeof(v128_t)) float half[TILE_SIDE * MOST_POINTS * PAIRED * LANES];
    v128_t line[TILE_SIDE * PAIRED];
    const float* column = from + channel;
    float* halves = in_register(half);
    EACH_LINE(x, shape, {
      collect_line(&held, shape, in_register(column), down, line);
      UNROLL
      for (size_t y = 0; y < TILE_SIDE; y++) {
        store_vectors(halves + (y * MOST_POINTS + x) * lanes, line + y * width, width);
      }
      column = advance(column, across);
    })
    const Kept kept = kept_of(whole, columns, output.channels - channel);
    NO_UNROLL
    for (size_t y = 0; y < rows; y++) {
      collect_line(&held, shape, in_register(half + y * MOST_POINTS * lanes), stride_of(lanes),
                   line);
      float* to = in_register(out + y * output.row_stride + channel);
      store_line(line, width, output.ops, channel, kept, to, pixel_stride, totals);
    }
  }
  return are_finite(totals, width);
}

ALWAYS_INLINE void transform_input_rows(const Transforms* transforms, Shape shape,
                                        const float* const* rows, size_t length, float* to,
                                        size_t matrix_stride) {
  const Coefficients held = coefficients_of(transforms);
  const Stride stride = opaque_stride(matrix_stride);
  for (size_t at = 0; at < length; at += shape.width * LANES) {
    const Stride offset = opaque_stride(at);
    v128_t line[MOST_POINTS * PAIRED];
    UNROLL
    for (size_t y = 0; y < shape.points; y++) {
      load_vectors(line + y * shape.width, advance(rows[y], offset), shape.width);
    }
    spread_line(&held, shape, line, advance(to, offset), stride);
  }
}

ALWAYS_INLINE bool transform_output_rows(const Transforms* transforms, Shape shape, bool whole,
                                         const float* from, size_t matrix_stride, TileOutput output,
                                         size_t rows, size_t columns, float* out) {
  const Coefficients held = coefficients_of(transforms);
  const Stride stride = opaque_stride(matrix_stride), row_stride = opaque_stride(output.row_stride);
  v128_t totals[PAIRED] = {0};
  for (size_t x = 0; x < columns; x++, from += output.channels, out += output.pixel_stride) {
    for (size_t channel = 0; channel < output.channels; channel += shape.width * LANES) {
      v128_t line[TILE_SIDE * PAIRED];
      collect_line(&held, shape, in_register(from + channel), stride, line);
      store_line(line, shape.width, output.ops, channel,
                 kept_of(whole, rows, output.channels - channel), in_register(out + channel),
                 row_stride, totals);
    }
  }
  return are_finite(totals, shape.width);
}

#define DEFINE_INPUT(name, input, points, width)                                              \
  static void name(const Transforms* transforms, const float* const* pixels, size_t channels, \
                   float* to, size_t stride) {                                                \
    transform_##input(transforms, (Shape){points, width}, pixels, channels, to, stride);      \
  }

#define DEFINE_TRANSFORMS(input, output, line_length, points)                                    \
  DEFINE_INPUT(input##_##points, input, points, SINGLE)                                          \
  __attribute__((noinline)) static bool output##_##points(                                       \
      const Transforms* transforms, const float* from, size_t stride, const TileOutput* to,      \
      size_t rows, size_t columns, float* out) {                                                 \
    const Shape shape = {points, SINGLE};                                                        \
    if ((line_length) >= TILE_SIDE && to->channels % LANES == 0) {                               \
      return transform_##output(transforms, shape, true, from, stride, *to, rows, columns, out); \
    }                                                                                            \
    return transform_##output(transforms, shape, false, from, stride, *to, rows, columns, out);  \
  }

DEFINE_TRANSFORMS(input, output, columns, 6)
DEFINE_TRANSFORMS(input, output, columns, 8)
DEFINE_TRANSFORMS(input_rows, output_rows, rows, 6)
DEFINE_TRANSFORMS(input_rows, output_rows, rows, 8)

/* Only the commonest form is worth the bytes of a wide one. */
DEFINE_INPUT(wide_input, input, 6, PAIRED)

static bool wide_output(const Transforms* transforms, const float* from, size_t stride,
                        const TileOutput* to, size_t rows, size_t columns, float* out) {
  if (to->channels % (PAIRED * LANES) != 0) {
    return output_6(transforms, from, stride, to, rows, columns, out);
  }
  return transform_output(transforms, (Shape){6, PAIRED}, false, from, stride, *to, rows, columns,
                          out);
}

TransformLoops choose_transform_loops(StepBuilder* step, const Transforms* transforms,
                                      bool rows_only) {
  static const TransformLoops small[] = {{input_6, output_6}, {input_rows_6, output_rows_6}};
  static const TransformLoops large[] = {{input_8, output_8}, {input_rows_8, output_rows_8}};
  if (transforms->points == MOST_POINTS) return large[rows_only];
  const bool is_wide = HAS_WIDE_LOOPS && !rows_only && take_wide(step);
  return is_wide ? (TransformLoops){wide_input, wide_output} : small[rows_only];
}
