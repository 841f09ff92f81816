#include "kernels/magnitude.h"

#include <stdint.h>
#include <string.h>

#include "kernels/simd.h"

/* Without their sign, floats order as their bits do, with NaN above infinity. */
float largest_magnitude(const float* values, size_t count) {
  enum { VECTORS = 4, STEP = VECTORS * LANES };
  v128_t largest[VECTORS] = {0};
  size_t at = 0;
  for (; at + STEP <= count; at += STEP) {
    UNROLL
    for (size_t i = 0; i < VECTORS; i++) {
      const v128_t x = wasm_v128_load(values + at + i * LANES);
      largest[i] = wasm_u32x4_max(largest[i], wasm_i32x4_add(x, x));
    }
  }
  uint32_t lanes[LANES];
  wasm_v128_store(lanes, wasm_u32x4_max(wasm_u32x4_max(largest[0], largest[1]),
                                        wasm_u32x4_max(largest[2], largest[3])));
  uint32_t bits = 0;
  for (size_t lane = 0; lane < LANES; lane++) bits = lanes[lane] > bits ? lanes[lane] : bits;
  for (; at < count; at++) {
    uint32_t word;
    memcpy(&word, values + at, sizeof word);
    bits = word << 1 > bits ? word << 1 : bits;
  }
  bits >>= 1;
  float magnitude;
  memcpy(&magnitude, &bits, sizeof magnitude);
  return magnitude;
}
