/* Sines and cosines. An angle less the nearest multiple of pi goes into Taylor's series, both in
 * float64. */
#include "kernels/elementwise/doubles.h"
#include "kernels/elementwise/rows.h"

/* Pi in two parts. The first is short, so that its product with the half turns of an angle below
 * the limit is exact. */
#define PI_HIGH 0x1.921fb54p1
#define PI_LOW 0x1.10b4611a62633p-29
#define ANGLE_LIMIT 0x1p20f

/* The terms go in pairs, which makes the chain of steps shorter. */
ALWAYS_INLINE Doubles sine_series(Doubles r) {
  const Doubles z = r * r;
  const Doubles z2 = z * z;
  const Doubles first = -1. / 6 + z * (1. / 120);
  const Doubles second = -1. / 5040 + z * (1. / 362880);
  const Doubles third = -1. / 39916800 + z * (1. / 6227020800);
  return r + r * z * (first + z2 * (second + z2 * third));
}

/* sin(angle + lead pi), for an angle that is not negative. */
ALWAYS_INLINE v128_t leading_sine(v128_t angle, v128_t lead) {
  const v128_t rounder = SPLAT(0x1.8p23f);
  /* Its lowest bit says whether the whole half turns are odd. */
  const v128_t biased = wasm_f32x4_add(simd_madd(angle, SPLAT((float)M_1_PI), lead), rounder);
  const Doubles half_turns = WIDENED(wasm_f32x4_sub(wasm_f32x4_sub(biased, rounder), lead));
  const Doubles rest = WIDENED(angle) - half_turns * PI_HIGH - half_turns * PI_LOW;
  return wasm_v128_xor(narrowed(sine_series(rest)), wasm_i32x4_shl(biased, 31));
}

/* libm takes the lanes past the limit. */
static void redo_large_angles(v128_t a, bool is_cosine, float* out) {
  NO_UNROLL
  for (size_t i = 0; i < LANES; i++) {
    const float angle = ((__f32x4)a)[i];
    if (fabsf(angle) >= ANGLE_LIMIT) out[i] = is_cosine ? cosf(angle) : sinf(angle);
  }
}

/* Stops after a vector that has a large angle, as a call in the loop would empty its registers.
 * Returns the lanes that it has done. */
__attribute__((noinline)) static size_t small_angles(size_t count, float* out, const float* in,
                                                     bool is_cosine, v128_t* last) {
  const v128_t lead = wasm_f32x4_splat(is_cosine ? 0.5f : 0.0f);
  const v128_t odd_sign = wasm_f32x4_splat(is_cosine ? 0.0f : -0.0f);
  size_t done = 0;
  v128_t a, angle;
  NO_UNROLL
  do {
    a = wasm_v128_load(in + done);
    angle = wasm_v128_andnot(a, SPLAT(-0.0f));
    const v128_t sine = leading_sine(angle, lead);
    wasm_v128_store(out + done, wasm_v128_xor(sine, wasm_v128_and(a, odd_sign)));
    done += LANES;
  } while (done != count && !wasm_v128_any_true(wasm_f32x4_ge(angle, SPLAT(ANGLE_LIMIT))));
  *last = a;
  return done;
}

static void all_angles(size_t count, float* out, const float* in, bool is_cosine) {
  for (size_t done = 0; done != count;) {
    v128_t last;
    done += small_angles(count - done, out + done, in + done, is_cosine, &last);
    redo_large_angles(last, is_cosine, out + done - LANES);
  }
}

ROW(sin) {
  all_angles(count, out, arguments[0], false);
}

ROW(cos) {
  all_angles(count, out, arguments[0], true);
}
