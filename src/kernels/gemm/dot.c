#include "kernels/gemm/dot.h"

#include "base/sizes.h"
#include "kernels/bundle.h"

/* A lane adds up this many terms in float32 before its sum moves to float64. */
enum { LANE_TERMS = 64, PIECE = LANE_TERMS * BUNDLE_LANES };

static double dot_of_piece(const float* a, const float* b, size_t count) {
  Bundle sums = EACH(ZEROS);
  NO_UNROLL
  for (; count >= BUNDLE_LANES; count -= BUNDLE_LANES, a += BUNDLE_LANES, b += BUNDLE_LANES) {
    sums =
        EACH(simd_madd(wasm_v128_load(a + i * LANES), wasm_v128_load(b + i * LANES), sums.at[i]));
  }
  const __f32x4 lanes = (__f32x4)wasm_f32x4_add(wasm_f32x4_add(sums.at[0], sums.at[1]),
                                                wasm_f32x4_add(sums.at[2], sums.at[3]));
  float sum = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  NO_UNROLL
  for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
  return sum;
}

double dot_product(const float* a, const float* b, size_t count) {
  double sum = 0;
  for (size_t at = 0; at < count; at += PIECE) {
    sum += dot_of_piece(a + at, b + at, min_size(PIECE, count - at));
  }
  return sum;
}
