#include "kernels/finite.h"

#include <math.h>

#include "kernels/simd.h"

/* Without their sign, floats order as their bits do, with NaN above infinity. */
ALWAYS_INLINE v128_t magnitude_bits(v128_t x) {
  return wasm_i32x4_add(x, x);
}

bool all_finite(const float* values, size_t count) {
  v128_t largest = wasm_i32x4_splat(0);
  size_t at = 0;
#pragma clang loop unroll_count(4)
  for (; at + LANES <= count; at += LANES) {
    largest = wasm_u32x4_max(largest, magnitude_bits(wasm_v128_load(values + at)));
  }
  const v128_t rest = simd_keep_first(wasm_v128_load(values + at), count - at);
  largest = wasm_u32x4_max(largest, magnitude_bits(rest));
  return wasm_i32x4_all_true(wasm_u32x4_lt(largest, magnitude_bits(wasm_f32x4_splat(INFINITY))));
}
