/* A vector's four lanes in float64, for functions that round only once. */
#pragma once

#include "kernels/simd_math.h"

typedef double Doubles __attribute__((vector_size(LANES * sizeof(double))));

#define WIDENED(floats) __builtin_convertvector((__f32x4)(floats), Doubles)

/* The compiler would convert these one lane at a time. */
ALWAYS_INLINE v128_t narrowed(Doubles x) {
  const v128_t low = wasm_f32x4_demote_f64x2_zero((v128_t)__builtin_shufflevector(x, x, 0, 1));
  const v128_t high = wasm_f32x4_demote_f64x2_zero((v128_t)__builtin_shufflevector(x, x, 2, 3));
  return wasm_i64x2_shuffle(low, high, 0, 2);
}
