/* int32 arithmetic, which is exact and wraps, and conversions to and from it. */
#include "kernels/elementwise/rows.h"
#include "kernels/simd_math.h"

ALWAYS_INLINE v128_t square(v128_t a) {
  return wasm_i32x4_mul(a, a);
}

/* A zero divisor gives 0. Dividing by -1 is a negation, as INT32_MIN / -1 would trap. */
static int32_t floored_quotient(int32_t a, int32_t b) {
  if (b == 0) return 0;
  if (b == -1) return (int32_t)(0u - (uint32_t)a);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* The result takes the divisor's sign. A zero divisor gives 0. */
static int32_t floored_remainder(int32_t a, int32_t b) {
  if (b == 0 || b == -1) return 0;
  const int32_t truncated = a % b;
  return truncated != 0 && (a < 0) != (b < 0) ? truncated + b : truncated;
}

/* A negative exponent gives a fraction, which truncates to 0, unless the base is 1 or -1. */
static int32_t power(int32_t base, int32_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint32_t result = 1;
  uint32_t factor = (uint32_t)base;
  for (uint32_t bits = (uint32_t)exponent; bits != 0; bits >>= 1) {
    if (bits & 1) result *= factor;
    factor *= factor;
  }
  return (int32_t)result;
}

/* Truncates modulo 2^32, and sends NaN and the infinities to 0, as an Int32Array does. Taking off
 * the nearest multiple of 2^32 is exact, and leaves at most 2^31, which must wrap too. */
ALWAYS_INLINE v128_t to_int(v128_t a) {
  const v128_t turns = wasm_f32x4_nearest(wasm_f32x4_mul(a, SPLAT(0x1p-32f)));
  const v128_t rest = wasm_f32x4_sub(a, wasm_f32x4_mul(turns, SPLAT(0x1p32f)));
  return wasm_i32x4_sub(wasm_i32x4_trunc_sat_f32x4(rest), wasm_f32x4_eq(rest, SPLAT(0x1p31f)));
}

FAST_ROW(to_float, wasm_f32x4_convert_i32x4(a))
VECTOR_ROW(to_int, to_int(a))

VECTOR_ROW(add_int, wasm_i32x4_add(a, b))
VECTOR_ROW(subtract_int, wasm_i32x4_sub(a, b))
VECTOR_ROW(multiply_int, wasm_i32x4_mul(a, b))
VECTOR_ROW(negate_int, wasm_i32x4_neg(a))
VECTOR_ROW(minimum_int, wasm_i32x4_min(a, b))
VECTOR_ROW(maximum_int, wasm_i32x4_max(a, b))
VECTOR_ROW(clamp_int, wasm_i32x4_min(wasm_i32x4_max(a, k0), k1))
VECTOR_ROW(abs_int, wasm_i32x4_abs(a))
VECTOR_ROW(square_int, square(a))
VECTOR_ROW(squared_difference_int, square(wasm_i32x4_sub(a, b)))
VECTOR_ROW(bitwise_and, wasm_v128_and(a, b))

SCALAR_ROW(floor_divide_int, int32_t, int32_t, floored_quotient(a, b))
SCALAR_ROW(mod_int, int32_t, int32_t, floored_remainder(a, b))
SCALAR_ROW(pow_int, int32_t, int32_t, power(a, b))
