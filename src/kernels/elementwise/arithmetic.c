/* Float arithmetic, rounding, and activations that are made of straight lines. */
#include "kernels/elementwise/rows.h"
#include "kernels/simd_math.h"

/* pmin keeps its first operand on a tie or a NaN. Taken both ways and ORed, a NaN in either
 * survives and -0 beats +0, at a third of the cost of f32x4.min on x86. */
ALWAYS_INLINE v128_t minimum(v128_t a, v128_t b) {
  return wasm_v128_or(wasm_f32x4_pmin(a, b), wasm_f32x4_pmin(b, a));
}

ALWAYS_INLINE v128_t maximum(v128_t a, v128_t b) {
  return wasm_v128_or(wasm_f32x4_pmax(a, b), wasm_f32x4_ne(b, b));
}

ALWAYS_INLINE v128_t is_negative(v128_t a) {
  return wasm_f32x4_lt(a, ZEROS);
}

ALWAYS_INLINE Bundle hard_swish(Bundle a, const Constant constants[2]) {
  const v128_t scale = wasm_v128_load32_splat(constants),
               shift = wasm_v128_load32_splat(constants + 1);
  const v128_t zero = SPLAT(0.0f), six = SPLAT(6.0f);
  const Bundle gate = EACH(simd_clamp(wasm_f32x4_add(a.at[i], shift), zero, six));
  return EACH(wasm_f32x4_mul(wasm_f32x4_mul(a.at[i], scale), gate.at[i]));
}

ALWAYS_INLINE v128_t square(v128_t a) {
  return wasm_f32x4_mul(a, a);
}

/* A true comparison is the integer -1. */
ALWAYS_INLINE v128_t sign(v128_t a) {
  return wasm_f32x4_convert_i32x4(wasm_i32x4_sub(is_negative(a), wasm_f32x4_gt(a, ZEROS)));
}

ALWAYS_INLINE v128_t step(v128_t a, v128_t otherwise) {
  const v128_t stepped = simd_select(wasm_f32x4_gt(a, ZEROS), SPLAT(1.0f), otherwise);
  return wasm_v128_or(stepped, wasm_f32x4_ne(a, a));
}

ALWAYS_INLINE v128_t elu_gradient(v128_t dy, v128_t y) {
  return wasm_f32x4_mul(dy, wasm_f32x4_add(wasm_f32x4_pmin(y, ZEROS), SPLAT(1.0f)));
}

/* The result takes the divisor's sign. */
static float floored_remainder(double a, double b) {
  const double truncated = fmod(a, b);
  return (float)((a < 0) == (b < 0) ? truncated : fmod(truncated + b, b));
}

FAST_ROW(add, wasm_f32x4_add(a, b))
FAST_ROW(subtract, wasm_f32x4_sub(a, b))
FAST_ROW(shift, wasm_f32x4_add(a, k0))
FAST_ROW(scale, wasm_f32x4_mul(a, k0))
FAST_ROW(multiply, wasm_f32x4_mul(a, b))
FAST_ROW(divide, wasm_f32x4_div(a, b))
FAST_ROW(multiply_add, simd_madd(a, b, c))
FAST_ROW(normalize, simd_madd(wasm_f32x4_sub(a, b), c, d))
FAST_ROW(negate, wasm_f32x4_neg(a))
FAST_ROW(minimum, minimum(a, b))
FAST_ROW(maximum, maximum(a, b))
FAST_ROW(clamp, simd_clamp(a, k0, k1))
FAST_ROW(add_clamp, simd_clamp(wasm_f32x4_add(a, b), k0, k1))
FAST_ROW(prelu, simd_prelu(a, b))
FAST_ROW(add_prelu, simd_prelu(wasm_f32x4_add(a, b), c))
FAST_ROW(leaky_relu, simd_prelu(a, k0))
FAST_ROW(step, step(a, k0))
FAST_ROW(abs, wasm_f32x4_abs(a))
FAST_ROW(square, square(a))
FAST_ROW(squared_difference, square(wasm_f32x4_sub(a, b)))

BUNDLE_ROW(hard_swish, hard_swish(a, constants))

VECTOR_ROW(sign, sign(a))
VECTOR_ROW(floor, wasm_f32x4_floor(a))
VECTOR_ROW(ceil, wasm_f32x4_ceil(a))
VECTOR_ROW(round, wasm_f32x4_nearest(a))
VECTOR_ROW(reciprocal, wasm_f32x4_div(SPLAT(1.0f), a))
VECTOR_ROW(sqrt, wasm_f32x4_sqrt(a))
VECTOR_ROW(rsqrt, wasm_f32x4_div(SPLAT(1.0f), wasm_f32x4_sqrt(a)))
VECTOR_ROW(divide_by_deviation, wasm_f32x4_div(a, wasm_f32x4_sqrt(wasm_f32x4_add(b, k0))))
VECTOR_ROW(elu_gradient, elu_gradient(a, b))

/* In float32 a quotient just below a whole number could round up to it. */
SCALAR_ROW(floor_divide, float, float, (float)floor((double)a / b))
SCALAR_ROW(mod, float, float, floored_remainder(a, b))
