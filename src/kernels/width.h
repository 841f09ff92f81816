/* Loops whose width is a parameter: a value is one vector, or a pair of them.
 *
 * V8 can join such a pair into one 256-bit vector. It starts from two stores that have one base and
 * lie side by side, and follows their values back. So a loop loads both halves of a value, and
 * later stores both, with no other store between them, through a pointer that is in_register. A
 * wide loop that is not joined spills its sums, and takes three times as long.
 *
 * V8 14 crashes if such a value comes from a vector that is a parameter of its function. */
#pragma once

#include "kernels/paths.h"
#include "kernels/registers.h"

enum { SINGLE = 1, PAIRED = 2 };

/* Only engines with relaxed SIMD join vectors, so the other binaries leave the wide loops out. */
#ifdef __wasm_relaxed_simd__
enum { HAS_WIDE_LOOPS = true };
#else
enum { HAS_WIDE_LOOPS = false };
#endif

/* Decides on the wide form of a loop that has one for this shape. Both give the same bits. */
static inline bool take_wide(StepBuilder* step) {
  return HAS_WIDE_LOOPS && take_option(step, "wide", step->engine->wide_tiles);
}

ALWAYS_INLINE void load_vectors(v128_t* to, const float* from, size_t count) {
  if (count > SINGLE) from = in_register(from);
  UNROLL
  for (size_t i = 0; i < count; i++) to[i] = wasm_v128_load(from + i * LANES);
}

ALWAYS_INLINE void store_vectors(float* to, const v128_t* from, size_t count) {
  if (count > SINGLE) to = in_register(to);
  UNROLL
  for (size_t i = 0; i < count; i++) wasm_v128_store(to + i * LANES, from[i]);
}
