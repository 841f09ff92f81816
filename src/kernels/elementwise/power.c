/* a to the power b, and the root of a sum of squares. The exponent magnifies any error in log a, so
 * all but the smallest terms of each series are doubles. */
#include "kernels/elementwise/doubles.h"
#include "kernels/elementwise/rows.h"

/* For positive, normal a = 2^n m: log m is 2 atanh(s), with s = (m - 1) / (m + 1). */
ALWAYS_INLINE Doubles binary_logarithm(v128_t a) {
  v128_t exponent;
  const Doubles m = WIDENED(simd_log_split(a, &exponent));
  const Doubles s = (m - 1) / (m + 1);
  const v128_t z = narrowed(s * s);
  const v128_t tail = POLYNOMIAL(z, 1.0f / 5, 1.0f / 7, 1.0f / 9, 1.0f / 11);
  const Doubles series = 1 + s * s * (1. / 3 + WIDENED(wasm_f32x4_mul(z, tail)));
  return WIDENED(wasm_f32x4_convert_i32x4(exponent)) + s * (2 / M_LN2) * series;
}

/* 2^y, given the whole number n nearest to y, for which 2^n must be a normal float. */
ALWAYS_INLINE v128_t binary_exponential(Doubles y, v128_t n) {
  const Doubles r = (y - WIDENED(n)) * M_LN2;
  const v128_t tail = POLYNOMIAL(narrowed(r), 1.0f / 6, 1.0f / 24, 1.0f / 120, 1.0f / 720,
                                 1.0f / 5040, 1.0f / 40320);
  const Doubles near_one = 1 + r + r * r * (0.5 + r * WIDENED(tail));
  const v128_t scale = wasm_i32x4_shl(wasm_i32x4_trunc_sat_f32x4(n), MANTISSA_BITS);
  return wasm_i32x4_add(narrowed(near_one), scale);
}

static v128_t with_rare_lanes(v128_t a, v128_t b, v128_t ordinary, v128_t results) {
  __f32x4 y = (__f32x4)results;
#pragma clang loop unroll(disable)
  for (size_t i = 0; i < LANES; i++) {
    if (!((__i32x4)ordinary)[i]) y[i] = powf(((__f32x4)a)[i], ((__f32x4)b)[i]);
  }
  return (v128_t)y;
}

/* libm takes the lanes whose base or result is not a positive, normal float. */
ALWAYS_INLINE v128_t general_power(v128_t a, v128_t b) {
  const Doubles y = WIDENED(b) * binary_logarithm(a);
  const v128_t n = wasm_f32x4_nearest(narrowed(y));
  const v128_t normal =
      wasm_v128_and(wasm_f32x4_ge(a, SPLAT(0x1p-126f)), wasm_f32x4_lt(a, SPLAT(INFINITY)));
  const v128_t ordinary = wasm_v128_and(normal, wasm_f32x4_lt(wasm_f32x4_abs(n), SPLAT(126.0f)));
  const v128_t results = binary_exponential(y, n);
  return wasm_i32x4_all_true(ordinary) ? results : with_rare_lanes(a, b, ordinary, results);
}

/* Squares and cubes are most of the powers in losses and activations. */
ALWAYS_INLINE v128_t power(v128_t a, v128_t b) {
  const v128_t square = wasm_f32x4_mul(a, a);
  if (wasm_i32x4_all_true(wasm_f32x4_eq(b, SPLAT(2.0f)))) return square;
  if (wasm_i32x4_all_true(wasm_f32x4_eq(b, SPLAT(3.0f)))) return wasm_f32x4_mul(square, a);
  return general_power(a, b);
}

/* Takes whole bundles while all their exponents are 2, or 3. Returns how many lanes that is. */
ALWAYS_INLINE size_t small_powers(size_t count, float* out, const float* bases,
                                  const float* exponents, int exponent) {
  const v128_t wanted = wasm_f32x4_splat((float)exponent);
  size_t done = 0;
  NO_UNROLL
  for (; done + BUNDLE_LANES <= count; done += BUNDLE_LANES) {
    const Bundle b = bundle_load(exponents + done);
    v128_t differences = ZEROS;
    UNROLL
    for (size_t i = 0; i < BUNDLE_VECTORS; i++) differences |= b.at[i] ^ wanted;
    if (wasm_v128_any_true(differences)) break;
    const Bundle a = bundle_load(bases + done);
    const Bundle square = EACH(wasm_f32x4_mul(a.at[i], a.at[i]));
    bundle_store(out + done, exponent == 2 ? square : EACH(wasm_f32x4_mul(square.at[i], a.at[i])));
  }
  return done;
}

ROW(pow) {
  const float *bases = arguments[0], *exponents = arguments[1];
  float* to = out;
  size_t done = small_powers(count, to, bases, exponents, 2);
  if (done == 0) done = small_powers(count, to, bases, exponents, 3);
  NO_UNROLL
  for (; done != count; done += LANES) {
    wasm_v128_store(to + done,
                    power(wasm_v128_load(bases + done), wasm_v128_load(exponents + done)));
  }
}

/* In float64 no square overflows or vanishes. Infinity outweighs a NaN, as in Math.hypot. */
ALWAYS_INLINE v128_t hypotenuse(v128_t a, v128_t b) {
  const Doubles x = WIDENED(a), y = WIDENED(b);
  const v128_t is_infinite = wasm_v128_or(simd_is_infinite(a), simd_is_infinite(b));
  return simd_select(is_infinite, SPLAT(INFINITY), narrowed_root(x * x + y * y));
}

VECTOR_ROW(hypot, hypotenuse(a, b))
