/* Exponentials, logarithms and trigonometry. What models use is vectorised; the rest is libm's. */
#include "kernels/elementwise/rows.h"
#include "kernels/exponential.h"

/* log(x 2^shift) for positive, normal x, within 2 ulp. With x = 2^n m and m near 1, log m is a
 * short series in s = (m - 1) / (m + 1), by a minimax fit. */
ALWAYS_INLINE Bundle log_of_normal(Bundle x, Bundle shift) {
  Bundle exponent;
  const Bundle m = EACH(simd_log_split(x.at[i], &exponent.at[i]));
  const Bundle n = EACH(wasm_f32x4_add(wasm_f32x4_convert_i32x4(exponent.at[i]), shift.at[i]));
  const v128_t one = SPLAT(1.0f);
  const Bundle f = EACH(wasm_f32x4_sub(m.at[i], one));
  const Bundle s = EACH(wasm_f32x4_div(f.at[i], wasm_f32x4_add(m.at[i], one)));
  const Bundle z = EACH(wasm_f32x4_mul(s.at[i], s.at[i]));
  const Bundle p = BUNDLE_POLYNOMIAL(z, 0.666667759f, 0.399775267f, 0.298721552f);
  const Bundle slope = EACH(wasm_f32x4_sub(wasm_f32x4_mul(z.at[i], p.at[i]), f.at[i]));
  const Bundle log_m = EACH(simd_madd(s.at[i], slope.at[i], f.at[i]));
  return bundle_madd(n, SPLAT(LN2_HIGH), bundle_madd(n, SPLAT(LN2_LOW), log_m));
}

ALWAYS_INLINE Bundle logarithm(Bundle a) {
  const Bundle is_tiny = EACH(wasm_f32x4_lt(a.at[i], SPLAT(0x1p-126f)));
  const Bundle normal =
      EACH(wasm_f32x4_mul(a.at[i], simd_select(is_tiny.at[i], SPLAT(0x1p24f), SPLAT(1.0f))));
  const Bundle y = log_of_normal(normal, EACH(wasm_v128_and(is_tiny.at[i], SPLAT(-24.0f))));
  return EACH(({
    const v128_t x = a.at[i];
    const v128_t above_zero = simd_select(wasm_f32x4_lt(x, SPLAT(INFINITY)), y.at[i], x);
    wasm_v128_or(simd_select(wasm_f32x4_eq(x, ZEROS), SPLAT(-INFINITY), above_zero),
                 wasm_f32x4_lt(x, ZEROS));
  }));
}

/* What rounding took from log(1 + a), where `sum` is the rounded 1 + a. */
ALWAYS_INLINE v128_t lost_from_log(v128_t a, v128_t sum) {
  return wasm_f32x4_div(wasm_f32x4_sub(a, wasm_f32x4_sub(sum, SPLAT(1.0f))), sum);
}

ALWAYS_INLINE Bundle log_one_plus(Bundle a) {
  const Bundle sum = EACH(wasm_f32x4_add(a.at[i], SPLAT(1.0f)));
  const Bundle lost = EACH(lost_from_log(a.at[i], sum.at[i]));
  const Bundle y = logarithm(sum);
  /* `lost` is NaN where the result is infinite. */
  return EACH(
      wasm_f32x4_add(y.at[i], wasm_v128_and(lost.at[i], wasm_f32x4_eq(lost.at[i], lost.at[i]))));
}

ALWAYS_INLINE Bundle negative_magnitude(Bundle a) {
  const v128_t sign = SPLAT(-0.0f);
  return EACH(wasm_v128_or(a.at[i], sign));
}

/* With e = exp(-|a|), it is 1 / (1 + e) above zero and e / (1 + e) below. */
ALWAYS_INLINE Bundle sigmoid(Bundle a) {
  const Bundle e = bundle_exp_negative(negative_magnitude(a));
  const v128_t one = SPLAT(1.0f);
  return EACH(wasm_f32x4_div(simd_select(wasm_i32x4_shr(a.at[i], 31), e.at[i], one),
                             wasm_f32x4_add(e.at[i], one)));
}

/* max(a, 0) + log(1 + exp(-|a|)) */
ALWAYS_INLINE Bundle softplus(Bundle a) {
  const Bundle e = bundle_exp(negative_magnitude(a));
  const Bundle sum = EACH(wasm_f32x4_add(e.at[i], SPLAT(1.0f)));
  const Bundle lost = EACH(lost_from_log(e.at[i], sum.at[i]));
  const Bundle y = log_of_normal(sum, EACH(ZEROS));
  return EACH(wasm_f32x4_add(wasm_f32x4_pmax(a.at[i], ZEROS), wasm_f32x4_add(y.at[i], lost.at[i])));
}

ALWAYS_INLINE Bundle scaled_elu(Bundle a, const Constant scales[2]) {
  const Bundle curve = bundle_expm1_negative(EACH(wasm_f32x4_pmin(a.at[i], ZEROS)));
  const v128_t above = wasm_v128_load32_splat(scales), below = wasm_v128_load32_splat(scales + 1);
  return bundle_madd(curve, below, EACH(wasm_f32x4_mul(wasm_f32x4_pmax(a.at[i], ZEROS), above)));
}

/* Completes x p / q, a minimax fit of an odd function that rounds to 1 beyond `limit`. */
ALWAYS_INLINE Bundle saturating_ratio(Bundle a, Bundle p, Bundle q, v128_t limit) {
  const v128_t one = SPLAT(1.0f), sign = SPLAT(-0.0f);
  return EACH(({
    const v128_t x = wasm_v128_andnot(a.at[i], sign);
    const v128_t ratio = wasm_f32x4_pmin(wasm_f32x4_div(wasm_f32x4_mul(x, p.at[i]), q.at[i]), one);
    wasm_v128_or(simd_select(wasm_f32x4_gt(x, limit), one, ratio), wasm_v128_and(a.at[i], sign));
  }));
}

ALWAYS_INLINE Bundle error_function(Bundle a) {
  const Bundle z = EACH(wasm_f32x4_mul(a.at[i], a.at[i]));
  const Bundle p = BUNDLE_POLYNOMIAL(z, 1.12837911f, 0.190405443f, 0.0527485944f, 0.00376557396f,
                                     0.000284881971f, 0.00000205009837f);
  const Bundle q = BUNDLE_POLYNOMIAL(z, 1.0f, 0.502075195f, 0.114108689f, 0.0149691310f,
                                     0.00116252538f, 0.0000380917882f);
  return saturating_ratio(a, p, q, SPLAT(3.92f));
}

ALWAYS_INLINE Bundle hyperbolic_tangent(Bundle a) {
  const Bundle z = EACH(wasm_f32x4_mul(a.at[i], a.at[i]));
  const Bundle p = BUNDLE_POLYNOMIAL(z, 1.00000000f, 0.133797273f, 0.00349404477f, 0.0000205836368f,
                                     1.33192657e-8f);
  const Bundle q = BUNDLE_POLYNOMIAL(z, 1.00000000f, 0.467130423f, 0.0258711129f, 0.000328310882f,
                                     7.76210300e-7f);
  return saturating_ratio(a, p, q, SPLAT(9.01f));
}

BUNDLE_ROW(log, logarithm(a))
BUNDLE_ROW(log1p, log_one_plus(a))
BUNDLE_ROW(exp, bundle_exp(a))
BUNDLE_ROW(sigmoid, sigmoid(a))
BUNDLE_ROW(softplus, softplus(a))
BUNDLE_ROW(scaled_elu, scaled_elu(a, constants))
BUNDLE_ROW(tanh, hyperbolic_tangent(a))
BUNDLE_ROW(erf, error_function(a))

SCALAR_ROW(expm1, float, float, expm1f(a))
SCALAR_ROW(tan, float, float, tanf(a))
SCALAR_ROW(asin, float, float, asinf(a))
SCALAR_ROW(acos, float, float, acosf(a))
SCALAR_ROW(atan, float, float, atanf(a))
SCALAR_ROW(atan2, float, float, atan2f(a, b))
SCALAR_ROW(sinh, float, float, sinhf(a))
SCALAR_ROW(cosh, float, float, coshf(a))
SCALAR_ROW(asinh, float, float, asinhf(a))
SCALAR_ROW(acosh, float, float, a < 1 ? NAN : acoshf(a))
SCALAR_ROW(atanh, float, float, atanhf(a))
