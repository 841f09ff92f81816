/* A vector's four lanes in float64, for functions that round only once. */
#pragma once

#include "kernels/simd_math.h"

typedef double Doubles __attribute__((vector_size(LANES * sizeof(double))));

#define WIDENED(floats) __builtin_convertvector((__f32x4)(floats), Doubles)

#define FIRST_PAIR(x) ((v128_t)__builtin_shufflevector(x, x, 0, 1))
#define SECOND_PAIR(x) ((v128_t)__builtin_shufflevector(x, x, 2, 3))

/* The compiler would convert these one lane at a time. */
ALWAYS_INLINE v128_t narrowed_pairs(v128_t first, v128_t second) {
  return wasm_i64x2_shuffle(wasm_f32x4_demote_f64x2_zero(first),
                            wasm_f32x4_demote_f64x2_zero(second), 0, 2);
}

ALWAYS_INLINE v128_t narrowed(Doubles x) {
  return narrowed_pairs(FIRST_PAIR(x), SECOND_PAIR(x));
}

ALWAYS_INLINE v128_t narrowed_root(Doubles x) {
  return narrowed_pairs(wasm_f64x2_sqrt(FIRST_PAIR(x)), wasm_f64x2_sqrt(SECOND_PAIR(x)));
}
