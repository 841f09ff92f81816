#pragma once

#include "kernels/simd.h"

/* to += from * scale, which is how a gradient spreads over the cells that made its output. */
static inline void add_scaled(float* to, const float* from, float scale, size_t count) {
  const v128_t scales = wasm_f32x4_splat(scale);
  for (; count >= LANES; count -= LANES, to += LANES, from += LANES) {
    wasm_v128_store(to, simd_madd(wasm_v128_load(from), scales, wasm_v128_load(to)));
  }
  for (; count > 0; count--) *to++ += *from++ * scale;
}
