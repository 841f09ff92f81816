/* The fastest that this machine can multiply and copy in wasm: what kernels are measured against.
 */

#include <emscripten/emscripten.h>
#include <stddef.h>
#include <string.h>
#include <wasm_simd128.h>

/* Enough independent sums to hide an FMA's latency, and few enough to stay in registers. */
enum { sum_count = 12, flops_per_step = sum_count * 4 * 2 };

enum { largest_copy = 32 << 20 };

static char source[largest_copy], target[largest_copy];

/* Returns a value that depends on every step, so that none is optimised away. */
EMSCRIPTEN_KEEPALIVE float multiply_add(int flops, float a, float b) {
  const v128_t va = wasm_f32x4_splat(a), vb = wasm_f32x4_splat(b);
  v128_t sums[sum_count];
  for (int i = 0; i < sum_count; i++) sums[i] = wasm_f32x4_splat((float)i);
  for (int steps = flops / flops_per_step; steps > 0; steps--) {
    for (int i = 0; i < sum_count; i++) sums[i] = wasm_f32x4_relaxed_madd(sums[i], va, vb);
  }
  for (int i = 1; i < sum_count; i++) sums[0] = wasm_f32x4_add(sums[0], sums[i]);
  const v128_t halves = wasm_f32x4_add(sums[0], wasm_i32x4_shuffle(sums[0], sums[0], 2, 3, 0, 1));
  return wasm_f32x4_extract_lane(halves, 0) + wasm_f32x4_extract_lane(halves, 1);
}

EMSCRIPTEN_KEEPALIVE void* source_address(void) {
  return source;
}

/* Returns the target's address. */
EMSCRIPTEN_KEEPALIVE void* copy(size_t bytes) {
  return memcpy(target, source, bytes);
}
