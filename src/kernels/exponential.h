/* Exponentials of bundles, within 2 ulp. The coefficients are a minimax fit. */
#pragma once

#include "kernels/bundle.h"

/* e^x = 2^n (1 + fraction). The low bits of `biased_n` hold n + EXPONENT_BIAS. */
typedef struct {
  Bundle biased_n, fraction;
} SplitExponential;

ALWAYS_INLINE SplitExponential split_exponential(Bundle x) {
  const v128_t rounder = SPLAT(0x1.8p23f + EXPONENT_BIAS), log2_e = SPLAT(0x1.715476p0f);
  const Bundle biased_n = EACH(simd_madd(x.at[i], log2_e, rounder));
  const Bundle n = EACH(wasm_f32x4_sub(biased_n.at[i], rounder));
  const Bundle rough = bundle_madd(n, SPLAT(-LN2_HIGH), x);
  const Bundle r = bundle_madd(n, SPLAT(-LN2_LOW), rough);
  const Bundle rest = BUNDLE_POLYNOMIAL(r, 0.499999970f, 0.166665435f, 0.0416672006f,
                                        0.00836651400f, 0.00138825213f);
  const Bundle slope = EACH(wasm_f32x4_mul(rest.at[i], r.at[i]));
  return (SplitExponential){biased_n, EACH(simd_madd(slope.at[i], r.at[i], r.at[i]))};
}

/* Right for every input: it overflows, underflows gradually and keeps NaN. */
ALWAYS_INLINE Bundle bundle_exp(Bundle x) {
  /* Vanishing lanes are masked rather than computed, as x86 is very slow to underflow. */
  const v128_t lowest = SPLAT(-104.0f), highest = SPLAT(89.0f);
  const Bundle vanishes = EACH(wasm_f32x4_lt(x.at[i], lowest));
  const SplitExponential e =
      split_exponential(EACH(wasm_v128_andnot(wasm_f32x4_pmin(x.at[i], highest), vanishes.at[i])));
  /* 2^n may not be a float, so it is applied in two halves. The subnormal's bits are the bias. */
  const v128_t bias = SPLAT(EXPONENT_BIAS * 0x1p-149f);
  return EACH(({
    const v128_t both_biased = wasm_i32x4_add(e.biased_n.at[i], bias);
    const v128_t half = wasm_u32x4_shr(both_biased, 1);
    const v128_t first = wasm_i32x4_shl(half, MANTISSA_BITS);
    const v128_t second = wasm_i32x4_shl(wasm_i32x4_sub(both_biased, half), MANTISSA_BITS);
    const v128_t y = wasm_f32x4_mul(simd_madd(e.fraction.at[i], first, first), second);
    wasm_v128_andnot(y, vanishes.at[i]);
  }));
}

/* For x <= 0. A result below 2^-126.5 becomes zero, as its biased n is. */
ALWAYS_INLINE Bundle bundle_exp_negative(Bundle x) {
  const v128_t lowest = SPLAT(-88.0f);
  const SplitExponential e = split_exponential(EACH(wasm_f32x4_pmax(x.at[i], lowest)));
  const Bundle scale = EACH(wasm_i32x4_shl(e.biased_n.at[i], MANTISSA_BITS));
  return EACH(simd_madd(e.fraction.at[i], scale.at[i], scale.at[i]));
}

/* e^x - 1 for x <= 0, with no loss near zero. */
ALWAYS_INLINE Bundle bundle_expm1_negative(Bundle x) {
  const v128_t lowest = SPLAT(-18.0f);
  const SplitExponential e = split_exponential(EACH(wasm_f32x4_pmax(x.at[i], lowest)));
  const Bundle scale = EACH(wasm_i32x4_shl(e.biased_n.at[i], MANTISSA_BITS));
  const v128_t one = SPLAT(1.0f);
  return EACH(simd_madd(e.fraction.at[i], scale.at[i], wasm_f32x4_sub(scale.at[i], one)));
}
