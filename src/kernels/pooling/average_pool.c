/* avg_pool(x): means over windows. Padding does not count. Parameters: the window. */
#include <math.h>
#include <string.h>

#include "kernels/microkernels.h"
#include "kernels/pooling/pool_blocks.h"

enum {
  /* Up to here, our loop over several pixels at once beats XNNPACK's by 1.3 to 3 times. */
  MOST_SMALL_TAPS = 32,
  TAPS_READ_AHEAD = 8, /* XNNPACK loads this many pointers at a time, needed or not. */
  /* XNNPACK adds eight taps at a time in float32, which stays accurate for this many. */
  MOST_FLOAT_TAPS = 1024
};

Status avg_pool_check(const Node* node) {
  WELL_FORMED(node->inputs->dtype == TFX_FLOAT32);
  return pool_check(node, node->inputs, node->outputs, 0);
}

typedef struct {
  const float* zeros; /* XNNPACK reads them in place of missing taps. */
  ThreadScratch sums;
} Means;

typedef struct {
  const float* in;
  float* out;
  v128_t scale;
} SmallWindows;

ALWAYS_INLINE void average_block(const void* context, const PoolRun* run, PoolBlock block) {
  const SmallWindows* job = context;
  v128_t sums[WIDE_BLOCK_VECTORS] = {0};
  for (size_t tap = 0; tap < run->tap_count; tap++) {
    const float* in = job->in + (block.in + run->taps[tap]);
    UNROLL
    for (size_t part = 0; part < block.vectors; part++) {
      sums[part] = wasm_f32x4_add(sums[part], wasm_v128_load(in + part * block.in_gap));
    }
  }
  UNROLL
  for (size_t part = 0; part < block.vectors; part++) {
    float* out = job->out + block.out + part * block.out_gap;
    simd_store_some(out, wasm_f32x4_mul(sums[part], job->scale), block.lanes);
  }
}

static void average_small(const Pool* pool, const PoolRun* run) {
  const SmallWindows job = {pool->node->inputs->data, pool->node->outputs->data,
                            wasm_f32x4_splat(1.0f / run->tap_count)};
  for_each_block(&job, *run, WIDE_BLOCK_VECTORS, average_block);
}

static void average_large(const Pool* pool, const PoolRun* run) {
  const Means* means = pool->context;
  const float* in = (const float*)pool->node->inputs->data + run->in;
  float* out = (float*)pool->node->outputs->data + run->out;
  const float* taps[MOST_FLOAT_TAPS + TAPS_READ_AHEAD];
  for (size_t tap = 0; tap < run->tap_count; tap++) taps[tap] = in + run->taps[tap];
  const struct xnn_f32_scaleminmax_params params = {{1.0f / run->tap_count, -INFINITY, INFINITY}};
  for (size_t pixel = 0; pixel < run->pixels; pixel++, out += run->channels) {
    const size_t offset = pixel * run->in_step * sizeof(float);
    xnn_f32_avgpool_minmax_ukernel_9p8x__wasmsimd_x86_c4(
        1, run->tap_count, run->channels, taps, offset, means->zeros,
        thread_scratch(means->sums, run->thread), out, 0, 0, &params);
  }
}

/* A window of padding alone is NaN in two dimensions and 0 in three, as on the cpu backend. */
static void average_in_doubles(const Pool* pool, const PoolRun* run) {
  const Operand* x = pool->node->inputs;
  const size_t channels = run->channels;
  const double divisor = max_size(run->tap_count, x->rank == 5);
  double* sums = thread_scratch(((const Means*)pool->context)->sums, run->thread);
  float* out = (float*)pool->node->outputs->data + run->out;
  for (size_t pixel = 0; pixel < run->pixels; pixel++, out += channels) {
    memset(sums, 0, channels * sizeof *sums);
    for (size_t tap = 0; tap < run->tap_count; tap++) {
      const float* in = (const float*)x->data + run->in + pixel * run->in_step + run->taps[tap];
      for (size_t channel = 0; channel < channels; channel++) sums[channel] += in[channel];
    }
    for (size_t channel = 0; channel < channels; channel++) out[channel] = sums[channel] / divisor;
  }
}

static void average(const Pool* pool, const PoolRun* run) {
  if (run->tap_count == 0 || run->tap_count > MOST_FLOAT_TAPS) {
    average_in_doubles(pool, run);
  } else if (run->tap_count > MOST_SMALL_TAPS) {
    average_large(pool, run);
  } else {
    average_small(pool, run);
  }
}

Status avg_pool_run(const Node* node) {
  Pool pool;
  TRY(pool_begin(&pool, node, node->inputs, node->outputs));
  const uint64_t length = round_up(pool.channels, LANES);
  float* zeros = scratch_zeros(length * sizeof(float));
  TRY_ALLOC(zeros);
  const Means means = {zeros, thread_scratch_allocate(length * sizeof(double))};
  TRY_ALLOC(means.sums.base);
  pool_walk(&pool, average, &means);
  return TFX_OK;
}
