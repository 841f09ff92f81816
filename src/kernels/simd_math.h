/* Constants, polynomials, and the parts of a float. */
#pragma once

#include <math.h>

#include "kernels/simd.h"

/* V8 rebuilds a vector literal at each use, in three instructions, where a load takes one. The
 * volatile keeps the compiler from turning the load back into a literal. */
#define SPLAT(value)                                 \
  ({                                                 \
    static const volatile float in_memory = (value); \
    wasm_f32x4_splat(in_memory);                     \
  })

#define ZEROS wasm_f32x4_const_splat(0.0f)

/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f

enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127 };

ALWAYS_INLINE v128_t simd_is_infinite(v128_t x) {
  return wasm_f32x4_eq(wasm_f32x4_abs(x), SPLAT(INFINITY));
}

/* Coefficients come lowest power first. */
ALWAYS_INLINE v128_t simd_polynomial(v128_t x, const volatile float* coefficients, size_t count) {
  v128_t sum = wasm_f32x4_splat(coefficients[count - 1]);
  UNROLL
  for (size_t i = count - 1; i > 0; i--) {
    sum = simd_madd(sum, x, wasm_f32x4_splat(coefficients[i - 1]));
  }
  return sum;
}

#define WITH_COEFFICIENTS(evaluate, x, ...)                       \
  ({                                                              \
    static const volatile float in_memory[] = {__VA_ARGS__};      \
    evaluate(x, in_memory, sizeof in_memory / sizeof *in_memory); \
  })

#define POLYNOMIAL(...) WITH_COEFFICIENTS(simd_polynomial, __VA_ARGS__)

/* Splits a positive, normal x into 2^exponent m, and returns m, within a factor sqrt(2) of 1. */
ALWAYS_INLINE v128_t simd_log_split(v128_t x, v128_t* exponent) {
  *exponent = wasm_i32x4_shr(wasm_i32x4_sub(x, SPLAT(0.70710678f)), MANTISSA_BITS);
  return wasm_i32x4_sub(x, wasm_i32x4_shl(*exponent, MANTISSA_BITS));
}
