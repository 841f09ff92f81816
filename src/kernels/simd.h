/* Vector arithmetic. Whether it fuses multiplication and addition is decided here alone. */
#pragma once

#include <stddef.h>
#include <wasm_simd128.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")
#define NO_UNROLL _Pragma("clang loop unroll(disable)")

enum { LANES = 4 };

/* Fixes where a value is computed. Left free, the compiler finishes one chain of steps before it
 * starts the next, which spills what they share and hides no latency. */
ALWAYS_INLINE v128_t in_order(v128_t value) {
  __asm__ volatile("" : "+r"(value));
  return value;
}

/* a * b + c */
ALWAYS_INLINE v128_t simd_madd(v128_t a, v128_t b, v128_t c) {
#ifdef __wasm_relaxed_simd__
  return wasm_f32x4_relaxed_madd(a, b, c);
#else
  return wasm_f32x4_add(wasm_f32x4_mul(a, b), c);
#endif
}

/* Each lane of the mask must be all ones or all zeros. */
ALWAYS_INLINE v128_t simd_select(v128_t mask, v128_t if_set, v128_t if_clear) {
#ifdef __wasm_relaxed_simd__
  return wasm_i32x4_relaxed_laneselect(if_set, if_clear, mask);
#else
  return wasm_v128_bitselect(if_set, if_clear, mask);
#endif
}

/* Byte i of the result is byte indices[i] of x. Indices must be below 16. */
ALWAYS_INLINE v128_t simd_pick_bytes(v128_t x, v128_t indices) {
#ifdef __wasm_relaxed_simd__
  return wasm_i8x16_relaxed_swizzle(x, indices);
#else
  return wasm_i8x16_swizzle(x, indices);
#endif
}

/* pmin and pmax return their first operand unless the second beats it, so a NaN in x stays. */
ALWAYS_INLINE v128_t simd_clamp(v128_t x, v128_t low, v128_t high) {
  return wasm_f32x4_pmin(wasm_f32x4_pmax(x, low), high);
}

ALWAYS_INLINE v128_t simd_prelu(v128_t x, v128_t slope) {
  return simd_select(wasm_f32x4_lt(x, wasm_f32x4_const_splat(0)), wasm_f32x4_mul(x, slope), x);
}

/* All ones in the first `count` lanes. */
ALWAYS_INLINE v128_t first_lanes(size_t count) {
  return wasm_i32x4_lt(wasm_i32x4_const(0, 1, 2, 3),
                       wasm_i32x4_splat(count < LANES ? count : LANES));
}

/* Zeroes the lanes from `count` on. Stray ones may be denormals, which slow a product a
 * hundredfold. */
ALWAYS_INLINE v128_t simd_keep_first(v128_t x, size_t count) {
  return wasm_v128_and(x, first_lanes(count));
}

/* Stores the first `count` 32-bit lanes, or all four if count is larger. */
ALWAYS_INLINE void simd_store_some(void* to, v128_t x, size_t count) {
  char* at = to;
  if (count >= LANES) {
    wasm_v128_store(at, x);
    return;
  }
  if (count & 2) {
    wasm_v128_store64_lane(at, x, 0);
    x = wasm_i64x2_shuffle(x, x, 1, 1);
    at += 8;
  }
  if (count & 1) wasm_v128_store32_lane(at, x, 0);
}

ALWAYS_INLINE void simd_transpose(v128_t rows[LANES]) {
  const v128_t low01 = wasm_i32x4_shuffle(rows[0], rows[1], 0, 4, 1, 5);
  const v128_t low23 = wasm_i32x4_shuffle(rows[2], rows[3], 0, 4, 1, 5);
  const v128_t high01 = wasm_i32x4_shuffle(rows[0], rows[1], 2, 6, 3, 7);
  const v128_t high23 = wasm_i32x4_shuffle(rows[2], rows[3], 2, 6, 3, 7);
  rows[0] = wasm_i64x2_shuffle(low01, low23, 0, 2);
  rows[1] = wasm_i64x2_shuffle(low01, low23, 1, 3);
  rows[2] = wasm_i64x2_shuffle(high01, high23, 0, 2);
  rows[3] = wasm_i64x2_shuffle(high01, high23, 1, 3);
}

/* Combining a vector with these two shuffles in turn reduces it across its lanes. */
ALWAYS_INLINE v128_t swap_halves(v128_t x) {
  return wasm_i32x4_shuffle(x, x, 2, 3, 0, 1);
}

ALWAYS_INLINE v128_t swap_neighbours(v128_t x) {
  return wasm_i32x4_shuffle(x, x, 1, 0, 3, 2);
}

/* Lane i of the result is the sum of the lanes of row i. The rows are lost. */
ALWAYS_INLINE v128_t simd_sum_each(v128_t rows[LANES]) {
  simd_transpose(rows);
  return wasm_f32x4_add(wasm_f32x4_add(rows[0], rows[2]), wasm_f32x4_add(rows[1], rows[3]));
}

/* Four unsigned bytes, as int32. */
ALWAYS_INLINE v128_t simd_load_bytes(const uint8_t* bytes) {
  return wasm_u32x4_extend_low_u16x8(wasm_u16x8_load8x8(bytes));
}
