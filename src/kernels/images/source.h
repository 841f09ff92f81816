/* Reads four samples of an image in any of its dtypes, so that no kernel needs a converted copy. */
#pragma once

#include "ir/node.h"
#include "kernels/simd.h"

static inline bool is_image(const Operand* operand) {
  return operand->rank == 4 && operand->dtype != TFX_BOOL && operand->dtype != TFX_COMPLEX64;
}

/* `at` counts samples. Bytes become int32. */
ALWAYS_INLINE v128_t load_samples(const void* image, size_t at, TfxDtype dtype) {
  if (dtype == TFX_UINT8) return simd_load_bytes((const uint8_t*)image + at);
  return wasm_v128_load((const int32_t*)image + at);
}

ALWAYS_INLINE v128_t load_floats(const void* image, size_t at, TfxDtype dtype) {
  const v128_t samples = load_samples(image, at, dtype);
  return dtype == TFX_FLOAT32 ? samples : wasm_f32x4_convert_i32x4(samples);
}

ALWAYS_INLINE v128_t lerp_vectors(v128_t from, v128_t to, v128_t fraction) {
  return simd_madd(wasm_f32x4_sub(to, from), fraction, from);
}
