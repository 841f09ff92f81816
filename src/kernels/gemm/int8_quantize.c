#include <math.h>

#include "kernels/gemm/int8.h"

/* Up to here, an integer sum times its row's scale is finite. */
static const float WIDEST_RANGE = 0x1p90f;

/* x86 adds eight products in 16 bits, so the positive weights among them must not pass 32767 / 127
 * together, nor the negative ones. Rounding may add a half to each. */
enum { MOST_PER_HALF_TURN = INT16_MAX / LARGEST_INT8 - INT8_TURN / 4 - 1 };

ALWAYS_INLINE v128_t weights_of_term(const float* panel, size_t term, size_t depth) {
  return term < depth ? wasm_v128_load(panel + term * NR) : wasm_f32x4_splat(0);
}

/* The size of a step for each column: the least that keeps both bounds. */
static v128_t column_scales(const float* panel, size_t depth) {
  const v128_t zeros = wasm_f32x4_splat(0), share = wasm_f32x4_splat(1.0f / MOST_PER_HALF_TURN);
  v128_t largest = wasm_f32x4_splat(NARROWEST_RANGE), scales = zeros;
  for (size_t half = 0; half < round_up(depth, INT8_TURN) / (INT8_TURN / 2); half++) {
    v128_t positive = zeros, negative = zeros;
    NO_UNROLL
    for (size_t i = 0; i < INT8_TURN / 2; i++) {
      /* One half of a turn is terms 0, 1, 4, 5, 8, 9, 12 and 13. */
      const size_t term = half / 2 * INT8_TURN + half % 2 * 2 + i / 2 * 4 + i % 2;
      const v128_t weights = weights_of_term(panel, term, depth);
      const v128_t part = wasm_f32x4_mul(weights, share);
      largest = wasm_f32x4_pmax(largest, wasm_f32x4_abs(weights));
      positive = wasm_f32x4_add(positive, wasm_f32x4_pmax(part, zeros));
      negative = wasm_f32x4_sub(negative, wasm_f32x4_pmin(part, zeros));
    }
    scales = wasm_f32x4_pmax(scales, wasm_f32x4_pmax(positive, negative));
  }
  return wasm_f32x4_pmax(scales, wasm_f32x4_div(largest, wasm_f32x4_splat(LARGEST_INT8)));
}

/* From four terms of four columns each, to the order of a panel. */
ALWAYS_INLINE v128_t in_panel_order(v128_t x) {
  if (LANE_TERMS == 4) {
    return wasm_i8x16_shuffle(x, x, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  }
  return wasm_i8x16_shuffle(x, x, 0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15);
}

void quantize_panel(PackedWeights from, size_t from_column, Int8Weights to, size_t column) {
  const float* panel = packed_at(from, 0, from_column);
  const v128_t scales = column_scales(panel, from.depth);
  const v128_t factors = wasm_f32x4_div(wasm_f32x4_splat(1), scales);
  int8_t* values = to.values + column * to.depth;
  v128_t totals = wasm_i32x4_splat(0);
  for (size_t first = 0; first < to.depth; first += LANES) {
    v128_t terms[LANES];
    UNROLL
    for (size_t i = 0; i < LANES; i++) {
      const v128_t weights = weights_of_term(panel, first + i, from.depth);
      terms[i] = rounded(weights, factors, wasm_f32x4_splat(ROUNDER));
      totals = wasm_i32x4_add(totals, terms[i]);
    }
    const v128_t bytes = wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(terms[0], terms[1]),
                                                 wasm_i16x8_narrow_i32x4(terms[2], terms[3]));
    wasm_v128_store(values + first * INT8_NR, in_panel_order(bytes));
  }
  wasm_v128_store(to.scales + column, scales);
  wasm_v128_store(to.totals + column, totals);
}

typedef struct {
  v128_t low, high;
  v128_t sum; /* Keeps a NaN, which the other two pass over. */
} Range;

ALWAYS_INLINE Range joined(Range a, Range b) {
  return (Range){wasm_f32x4_pmin(a.low, b.low), wasm_f32x4_pmax(a.high, b.high),
                 wasm_f32x4_add(a.sum, b.sum)};
}

ALWAYS_INLINE Range range_at(const float* values) {
  const v128_t x = wasm_v128_load(values);
  return (Range){x, x, x};
}

ALWAYS_INLINE Range range_of_turn(const float* values) {
  return joined(joined(range_at(values), range_at(values + LANES)),
                joined(range_at(values + 2 * LANES), range_at(values + 3 * LANES)));
}

ALWAYS_INLINE void quantize_turn(const float* from, v128_t factor, v128_t offset, v128_t most,
                                 v128_t least, QuantizedInput* to) {
  v128_t halves[2];
  UNROLL
  for (size_t i = 0; i < 2; i++, from += 2 * LANES) {
    halves[i] = wasm_i16x8_narrow_i32x4(rounded(wasm_v128_load(from), factor, offset),
                                        rounded(wasm_v128_load(from + LANES), factor, offset));
    halves[i] = wasm_i16x8_min(halves[i], most);
    if (LANE_TERMS == 2) wasm_v128_store(to + i * INT8_TURN / 2, halves[i]);
  }
  if (LANE_TERMS == 4) {
    wasm_v128_store(to, wasm_i8x16_add(wasm_u8x16_narrow_i16x8(halves[0], halves[1]), least));
  }
}

RowScale quantize_row(const float* from, size_t count, InputRange grid, QuantizedInput* to) {
  const size_t whole = count - count % INT8_TURN;
  float last[INT8_TURN] = {0};
  for (size_t at = whole; at < count; at++) last[at - whole] = from[at];
  /* `last` has a zero, so the range includes it and it stays exact. */
  Range range = range_of_turn(last);
  for (size_t at = 0; at < whole; at += INT8_TURN) range = joined(range, range_of_turn(from + at));
  float low = 0, high = 0, sum = 0;
  UNROLL
  for (size_t i = 0; i < LANES; i++) {
    const float lane_low = ((__f32x4)range.low)[i], lane_high = ((__f32x4)range.high)[i];
    low = lane_low < low ? lane_low : low;
    high = lane_high > high ? lane_high : high;
    sum += ((__f32x4)range.sum)[i];
  }
  const float width = high - low < NARROWEST_RANGE ? NARROWEST_RANGE : high - low;
  const bool fits = !isnan(sum) && width <= WIDEST_RANGE;
  const float factor = (float)grid.steps / width;
  const int32_t zero = fits ? (int32_t)rintf(-low * factor) : 0;
  const v128_t factors = wasm_f32x4_splat(factor);
  const v128_t offset = wasm_i32x4_sub(wasm_f32x4_splat(ROUNDER), wasm_i32x4_splat(zero));
  const v128_t most = wasm_i16x8_splat((int16_t)grid.steps),
               least = wasm_i8x16_splat((int8_t)grid.least);
  for (size_t at = 0; at < count; at += INT8_TURN) {
    quantize_turn(at < whole ? from + at : last, factors, offset, most, least, to + at);
  }
  return (RowScale){fits ? width / (float)grid.steps : NAN, zero + grid.least, 0};
}
