/* Exponentials, logarithms and trigonometry. What models use is vectorised; the rest is libm's. */
#include <xnnpack/microparams.h>

#include "kernels/elementwise/rows.h"
#include "kernels/simd_math.h"

void XNN_SIGMOID_KERNEL(size_t bytes, const float* in, float* out,
                        const struct xnn_f32_default_params* params);

ROW(sigmoid) {
  static const struct xnn_f32_default_params no_params;
  XNN_SIGMOID_KERNEL(count * sizeof(float), a_row, out, &no_params);
}

ALWAYS_INLINE v128_t logarithm(v128_t a) {
  const v128_t is_tiny = wasm_f32x4_lt(a, SPLAT(0x1p-126f));
  const v128_t normal = wasm_f32x4_mul(a, simd_select(is_tiny, SPLAT(0x1p24f), SPLAT(1.0f)));
  v128_t y = simd_log_normal(normal, wasm_v128_and(is_tiny, SPLAT(-24.0f)));
  y = simd_select(wasm_f32x4_lt(a, SPLAT(INFINITY)), y, a);
  y = simd_select(wasm_f32x4_eq(a, ZEROS), SPLAT(-INFINITY), y);
  return wasm_v128_or(y, wasm_f32x4_lt(a, ZEROS));
}

/* What rounding took from log(1 + a), where `sum` is the rounded 1 + a. */
ALWAYS_INLINE v128_t lost_from_log(v128_t a, v128_t sum) {
  return wasm_f32x4_div(wasm_f32x4_sub(a, wasm_f32x4_sub(sum, SPLAT(1.0f))), sum);
}

ALWAYS_INLINE v128_t log_one_plus(v128_t a) {
  const v128_t sum = wasm_f32x4_add(a, SPLAT(1.0f));
  const v128_t lost = lost_from_log(a, sum);
  /* `lost` is NaN where the result is infinite. */
  return wasm_f32x4_add(logarithm(sum), wasm_v128_and(lost, wasm_f32x4_eq(lost, lost)));
}

/* max(a, 0) + log(1 + exp(-|a|)) */
ALWAYS_INLINE v128_t softplus(v128_t a) {
  const v128_t e = simd_exp(wasm_v128_or(a, SPLAT(-0.0f)));
  const v128_t sum = wasm_f32x4_add(e, SPLAT(1.0f));
  const v128_t curve = wasm_f32x4_add(simd_log_normal(sum, ZEROS), lost_from_log(e, sum));
  return wasm_f32x4_add(wasm_f32x4_pmax(a, ZEROS), curve);
}

ALWAYS_INLINE v128_t scaled_elu(v128_t a, v128_t above, v128_t below) {
  const v128_t curve = simd_expm1_negative(wasm_f32x4_pmin(a, ZEROS));
  return simd_madd(curve, below, wasm_f32x4_mul(wasm_f32x4_pmax(a, ZEROS), above));
}

/* Completes x p / q, a minimax fit of an odd function that rounds to 1 beyond `limit`. */
ALWAYS_INLINE v128_t saturating_ratio(v128_t a, v128_t p, v128_t q, v128_t limit) {
  const v128_t x = wasm_f32x4_abs(a);
  const v128_t ratio = wasm_f32x4_pmin(wasm_f32x4_div(wasm_f32x4_mul(x, p), q), SPLAT(1.0f));
  const v128_t y = simd_select(wasm_f32x4_gt(x, limit), SPLAT(1.0f), ratio);
  return wasm_v128_or(y, wasm_v128_xor(a, x));
}

ALWAYS_INLINE v128_t error_function(v128_t a) {
  const v128_t z = wasm_f32x4_mul(a, a);
  const v128_t p = POLYNOMIAL(z, 1.12837911f, 0.190405443f, 0.0527485944f, 0.00376557396f,
                              0.000284881971f, 0.00000205009837f);
  const v128_t q = POLYNOMIAL(z, 1.0f, 0.502075195f, 0.114108689f, 0.0149691310f, 0.00116252538f,
                              0.0000380917882f);
  return saturating_ratio(a, p, q, SPLAT(3.92f));
}

/* XNNPACK's has no FMA and clamps with the slow f32x4.min: it takes twice as long. */
ALWAYS_INLINE v128_t hyperbolic_tangent(v128_t a) {
  const v128_t z = wasm_f32x4_mul(a, a);
  const v128_t p =
      POLYNOMIAL(z, 1.00000000f, 0.133797273f, 0.00349404477f, 0.0000205836368f, 1.33192657e-8f);
  const v128_t q =
      POLYNOMIAL(z, 1.00000000f, 0.467130423f, 0.0258711129f, 0.000328310882f, 7.76210300e-7f);
  return saturating_ratio(a, p, q, SPLAT(9.01f));
}

VECTOR_ROW(exp, simd_exp(a))
VECTOR_ROW(log, logarithm(a))
VECTOR_ROW(log1p, log_one_plus(a))
VECTOR_ROW(softplus, softplus(a))
VECTOR_ROW(scaled_elu, scaled_elu(a, k0, k1))
VECTOR_ROW(tanh, hyperbolic_tangent(a))
VECTOR_ROW(erf, error_function(a))

SCALAR_ROW(expm1, float, float, expm1f(a))
SCALAR_ROW(sin, float, float, sinf(a))
SCALAR_ROW(cos, float, float, cosf(a))
SCALAR_ROW(tan, float, float, tanf(a))
SCALAR_ROW(asin, float, float, asinf(a))
SCALAR_ROW(acos, float, float, acosf(a))
SCALAR_ROW(atan, float, float, atanf(a))
SCALAR_ROW(atan2, float, float, atan2f(a, b))
SCALAR_ROW(hypot, float, float, hypotf(a, b))
SCALAR_ROW(sinh, float, float, sinhf(a))
SCALAR_ROW(cosh, float, float, coshf(a))
SCALAR_ROW(asinh, float, float, asinhf(a))
SCALAR_ROW(acosh, float, float, a < 1 ? NAN : acoshf(a))
SCALAR_ROW(atanh, float, float, atanhf(a))
