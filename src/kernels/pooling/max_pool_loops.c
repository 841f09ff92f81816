#include "kernels/pooling/max_pool_loops.h"

#include <math.h>

#include "kernels/pooling/pool_blocks.h"
#include "kernels/reductions/reduce.h"

typedef struct {
  bool is_float, has_indices, has_filter;
} Variant;

/* The result of a window in which nothing wins, as on the cpu backend. */
ALWAYS_INLINE v128_t lowest(Variant variant, size_t tap_count) {
  if (!variant.is_float) return wasm_i32x4_splat(tap_count > 0 ? INT32_MIN : 0);
  return wasm_f32x4_splat(variant.has_filter ? -0x1p53f : -INFINITY);
}

/* The maxima of a block so far, and for each the offset of the tap that gave it, or -1. */
typedef struct {
  v128_t values[WIDE_BLOCK_VECTORS], offsets[WIDE_BLOCK_VECTORS];
} Best;

/* A tap wins by matching the best so far, so that even the lowest value gets an index. */
ALWAYS_INLINE void offer(Variant variant, Best* best, size_t part, v128_t x, v128_t tap_offset) {
  const v128_t top = keep_greater(variant.is_float, best->values[part], x);
  const v128_t wins = variant.is_float ? wasm_f32x4_eq(x, top) : wasm_i32x4_eq(x, top);
  best->values[part] = top;
  best->offsets[part] = simd_select(wins, tap_offset, best->offsets[part]);
}

ALWAYS_INLINE void store_best(Variant variant, const Maxima* job, const Best* best, PoolBlock block,
                              size_t first_index) {
  v128_t lanes = wasm_i32x4_add(wasm_i32x4_splat(first_index), wasm_i32x4_const(0, 1, 2, 3));
  UNROLL
  for (size_t part = 0; part < block.vectors; part++) {
    const size_t out = block.out + part * block.out_gap;
    simd_store_some(job->out + out, best->values[part], block.lanes);
    if (!variant.has_indices) continue;
    const v128_t tap_offset = best->offsets[part], none = wasm_i32x4_shr(tap_offset, 31);
    simd_store_some(job->indices + out, wasm_v128_or(wasm_i32x4_add(tap_offset, lanes), none),
                    block.lanes);
    lanes = wasm_i32x4_add(lanes, wasm_i32x4_splat(block.in_gap));
  }
}

ALWAYS_INLINE void offer_tap(Variant variant, const Maxima* job, const PoolRun* run,
                             PoolBlock block, Best* best, size_t tap) {
  const uint32_t* offsets =
      variant.has_filter && job->origin == INDEX_ORIGIN_FILTER ? run->filter_taps : run->taps;
  const int32_t* in = job->in + (block.in + run->taps[tap]);
  UNROLL
  for (size_t part = 0; part < block.vectors; part++) {
    v128_t x = wasm_v128_load(in + part * block.in_gap);
    if (variant.has_filter) {
      const v128_t offset = wasm_v128_load(job->filter + run->filter_taps[tap] + block.channel);
      x = variant.is_float ? wasm_f32x4_add(x, offset) : wasm_i32x4_add(x, offset);
    }
    offer(variant, best, part, x, wasm_v128_load32_splat(offsets + tap));
  }
}

/* The taps that should win ties are visited last. A filter needs a block of one vector. */
ALWAYS_INLINE void pool_block(Variant variant, const Maxima* job, const PoolRun* run,
                              PoolBlock block) {
  const bool in_filter = variant.has_filter && job->origin == INDEX_ORIGIN_FILTER;
  Best best;
  UNROLL
  for (size_t part = 0; part < block.vectors; part++) {
    best.values[part] = lowest(variant, run->tap_count);
    best.offsets[part] = wasm_i32x4_const_splat(-1);
  }
  const bool forwards = !variant.has_indices;
  size_t tap = forwards ? 0 : run->tap_count - 1;
  for (size_t left = run->tap_count; left > 0; left--, tap += forwards ? 1 : -1) {
    offer_tap(variant, job, run, block, &best, tap);
  }
  const size_t in_input = job->origin == INDEX_ORIGIN_BATCH ? block.in : block.in - run->image;
  store_best(variant, job, &best, block, in_filter ? block.channel : in_input);
}

#define DEFINE_LOOP(name, widest, ...)                                                    \
  ALWAYS_INLINE void name##_block(const void* job, const PoolRun* run, PoolBlock block) { \
    pool_block((Variant){__VA_ARGS__}, job, run, block);                                  \
  }                                                                                       \
  static void name(const Maxima* shared, const PoolRun* run) {                            \
    const Maxima job = *shared;                                                           \
    for_each_block(&job, *run, widest, name##_block);                                     \
  }

DEFINE_LOOP(int_maxima, BLOCK_VECTORS, .is_float = false)
DEFINE_LOOP(float_maxima, WIDE_BLOCK_VECTORS, .is_float = true)
DEFINE_LOOP(int_argmax, BLOCK_VECTORS, .has_indices = true)
DEFINE_LOOP(float_argmax, BLOCK_VECTORS, .is_float = true, .has_indices = true)

static void dilation(const Maxima* job, const PoolRun* run) {
  const Variant variant = {job->is_float, true, true};
  for (size_t pixel = 0; pixel < run->pixels; pixel++) {
    const size_t in = run->in + pixel * run->in_step, out = run->out + pixel * run->channels;
    for (size_t at = 0; at < run->channels; at += LANES) {
      pool_block(variant, job, run,
                 (PoolBlock){1, at, in + at, out + at, 0, 0, run->channels - at});
    }
  }
}

void pool_maxima(const Maxima* job, const PoolRun* run) {
  static void (*const loops[][2])(const Maxima*, const PoolRun*) = {
      {int_maxima, float_maxima}, {int_argmax, float_argmax}, {dilation, dilation}};
  loops[(job->indices != NULL) + (job->filter != NULL)][job->is_float](job, run);
}
