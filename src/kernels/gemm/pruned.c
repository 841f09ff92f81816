/* A weight is a scalar here, and a vector holds four rows. So a block of the left-hand matrix is
 * transposed on the way in, and its sums on the way out. */
#include "kernels/gemm/pruned.h"

#include "base/memory.h"
#include "kernels/paths.h"
#include "kernels/registers.h"

enum {
  /* Sums, a weight and an input fill V8's fifteen vector registers. */
  MOST_VECTORS = 13,
  MOST_VECTORS_OF_SMALL_TILE = 6,
  FEWEST_VECTORS = 3,
  MOST_ROWS = MOST_VECTORS * LANES,
  /* A block's inputs stay in the first-level cache while all columns pass. */
  BLOCK_DEPTH = 128,
};

typedef struct {
  uint32_t input_offset; /* In bytes, within a block. */
  float weight;
} Term;

/* Where the terms of each block's columns start, then one more such word, and then the terms. */
typedef struct PrunedWeights {
  bool is_complete; /* False if the weights have more terms than the plan made room for. */
  uint32_t starts[];
} PrunedWeights;

static size_t block_count(PackedWeights packed) {
  return divide_up(packed.depth, BLOCK_DEPTH);
}

/* The blocks are about equal, and whole vectors deep. */
static size_t block_start(PackedWeights packed, size_t block) {
  return (size_t)((uint64_t)packed.depth / LANES * block / block_count(packed)) * LANES;
}

static size_t start_count(PackedWeights packed) {
  return block_count(packed) * packed.columns + 1;
}

/* One stage of the listing, which goes on where the one before it ended. */
typedef struct {
  PackedWeights packed;
  Buffer panels, list;
  size_t capacity;   /* In terms. */
  size_t first, end; /* Among the starts. */
} Listing;

static void list_weights(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Listing* job = task->args;
  PackedWeights packed = job->packed;
  packed.values = buffer_data(task, job->panels);
  PrunedWeights* list = buffer_data(task, job->list);
  Term* terms = (Term*)(list->starts + start_count(packed));
  if (job->first == 0) list->is_complete = true, list->starts[0] = 0;
  for (size_t index = job->first; index < job->end && list->is_complete; index++) {
    const size_t block = index / packed.columns;
    const size_t first = block_start(packed, block), depth = block_start(packed, block + 1) - first;
    uint32_t count = list->starts[index];
    list->is_complete = count + depth <= job->capacity;
    if (!list->is_complete) return;
    const float* weights = packed_at(packed, first, index % packed.columns);
    for (size_t row = 0; row < depth; row++) {
      /* A branch would be mispredicted. */
      terms[count] = (Term){row * MOST_ROWS * sizeof(float), weights[row * NR]};
      count += terms[count].weight != 0;
    }
    list->starts[index + 1] = count;
  }
}

static void add_listing_stages(StepBuilder* step, Listing job) {
  enum { START_CYCLES = 2 * BLOCK_DEPTH };
  const size_t starts = start_count(job.packed) - 1;
  for (; job.first < starts; job.first = job.end) {
    job.end = min_size(job.first + LONGEST_RANGE_CYCLES / START_CYCLES, starts);
    step_add_serial(step, list_weights, STEP_KEEP(step, job),
                    (uint64_t)(job.end - job.first) * START_CYCLES);
  }
}

static size_t nonzero_percent(const float* values, size_t count) {
  enum { SAMPLES = 1021 };
  size_t nonzero = 0;
  for (uint32_t i = 0; i < SAMPLES; i++) nonzero += values[i * 0x9E3779B1U % count] != 0;
  return 100 * nonzero / SAMPLES;
}

Pruning pruned_prepare(StepBuilder* step, PackedWeights packed, Buffer panels,
                       const Operand* weights, const WeightsView* view) {
  /* Measured: a fixed share of the dense cost, and each transpose in multiply-adds. */
  enum { FIXED_PERCENT = 14, TRANSPOSING_AN_INPUT = 6, TRANSPOSING_A_SUM = 5, SAMPLING_ERROR = 8 };
  const Pruning none = {.percent = MOST_SPARSE_PERCENT};
  /* Listing the nonzero weights costs more than a GEMM, so it is done only for a single matrix
   * that is kept between runs. */
  const float* values = step->kept_values[weights->buffer.slot];
  if (values == NULL || weights->size != (uint64_t)packed.depth * packed.columns) return none;
  if (packed.depth == 0 || packed.depth % LANES != 0 || packed.columns < NR) return none;
  const size_t nonzero = nonzero_percent(values, weights->size);
  /* Wide layers break even when about half of the weights are zero. */
  const size_t percent = FIXED_PERCENT + nonzero * 4 / 3 +
                         100 * TRANSPOSING_AN_INPUT / packed.columns +
                         100 * TRANSPOSING_A_SUM / min_size(packed.depth, BLOCK_DEPTH);
  if (!take_option(step, "pruned", percent < MOST_SPARSE_PERCENT)) return none;

  const uint64_t capacity =
      (uint64_t)weights->size * (nonzero + SAMPLING_ERROR) / 100 + BLOCK_DEPTH;
  const PackingFormat format = {PACKED_PRUNED, NR, (size_t)capacity, *view};
  const Buffer list = step_begin_packing(
      step, weights, &format, sizeof format,
      sizeof(PrunedWeights) + start_count(packed) * sizeof(uint32_t) + capacity * sizeof(Term));
  add_listing_stages(step, (Listing){packed, panels, list, (size_t)capacity, 0, 0});
  step_end_packing(step);
  return (Pruning){list, percent};
}

typedef struct {
  _Alignas(CACHE_LINE) float inputs[BLOCK_DEPTH][MOST_ROWS];
  float sums[NR][MOST_ROWS];
  const Term* terms;
  size_t rows;
  Stride out_stride;
  bool is_first;         /* If not, the output has the sums so far. */
  const ChannelOps* ops; /* NULL before the last block. */
} Block;

/* Returns whether all was finite. The last row also fills the lanes after it. */
__attribute__((noinline)) static bool take_inputs(Block* block, size_t vectors, const float* left,
                                                  size_t stride, size_t depth) {
  const v128_t zeros = wasm_f32x4_splat(0);
  v128_t non_finite = zeros;
  for (size_t row = 0; row < vectors * LANES; row += LANES) {
    const float* from[LANES];
    UNROLL
    for (size_t i = 0; i < LANES; i++) from[i] = left + min_size(row + i, block->rows - 1) * stride;
    float* to = &block->inputs[0][row];
    NO_UNROLL
    for (size_t at = 0; at < depth; at += LANES, to += LANES * MOST_ROWS) {
      v128_t square[LANES];
      UNROLL
      for (size_t i = 0; i < LANES; i++) square[i] = wasm_v128_load(from[i] + at);
      const v128_t sum = wasm_f32x4_add(wasm_f32x4_add(square[0], square[1]),
                                        wasm_f32x4_add(square[2], square[3]));
      non_finite = simd_madd(sum, zeros, non_finite);
      simd_transpose(square);
      to = in_register(to);
      UNROLL
      for (size_t i = 0; i < LANES; i++) wasm_v128_store(to + i * MOST_ROWS, square[i]);
    }
  }
  return wasm_i32x4_all_true(wasm_f32x4_eq(non_finite, zeros));
}

ALWAYS_INLINE void sum_panel(Block* block, size_t vectors, const uint32_t* starts) {
  const Term* term = block->terms + starts[0];
  NO_UNROLL
  for (size_t column = 0; column < NR; column++) {
    v128_t sums[MOST_VECTORS];
    UNROLL
    for (size_t i = 0; i < vectors; i++) sums[i] = wasm_f32x4_splat(0);
    NO_UNROLL
    for (const Term* end = block->terms + starts[column + 1]; term != end; term++) {
      const v128_t weight = wasm_v128_load32_splat(&term->weight);
      const float* inputs = in_register(advance(block->inputs[0], (Stride){term->input_offset}));
      UNROLL
      for (size_t i = 0; i < vectors; i++) {
        sums[i] = in_order(simd_madd(wasm_v128_load(inputs + i * LANES), weight, sums[i]));
      }
    }
    float* to = in_register(block->sums[column]);
    UNROLL
    for (size_t i = 0; i < vectors; i++) wasm_v128_store(to + i * LANES, sums[i]);
  }
}

#define KERNEL(vectors)                                                \
  static void pruned_##vectors(Block* block, const uint32_t* starts) { \
    sum_panel(block, vectors, starts);                                 \
  }
#define NAME(vectors) pruned_##vectors,
#define EACH_LENGTH(X) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13)

EACH_LENGTH(KERNEL)

static void (*const kernels[])(Block*, const uint32_t*) = {EACH_LENGTH(NAME)};

/* Stores four columns of up to four rows. */
ALWAYS_INLINE void store_square(const Block* block, const float* sums, size_t rows, size_t column,
                                float* out) {
  const Stride stride = block->out_stride;
  v128_t square[LANES];
  UNROLL
  for (size_t i = 0; i < LANES; i++) square[i] = wasm_v128_load(sums + i * MOST_ROWS);
  simd_transpose(square);
  if (!block->is_first) {
    const float* from = out;
    UNROLL
    for (size_t i = 0; i < LANES; i++, from = advance(from, stride)) {
      if (i < rows) square[i] = wasm_f32x4_add(square[i], wasm_v128_load(from));
    }
  }
  if (block->ops != NULL) apply_channel_ops(block->ops, column, square, LANES, 1);
  UNROLL
  for (size_t i = 0; i < LANES; i++, out = advance(out, stride)) {
    if (i < rows) wasm_v128_store(out, square[i]);
  }
}

__attribute__((noinline)) static void store_panel(const Block* block, size_t column, float* out) {
  const float* sums = block->sums[0];
  size_t rows = block->rows;
  NO_UNROLL
  for (; rows >= LANES; rows -= LANES, sums += LANES) {
    sums = in_register(sums);
    UNROLL
    for (size_t at = 0; at < NR; at += LANES) {
      store_square(block, sums + at * MOST_ROWS, LANES, column + at, out + at);
    }
    out = advance(out, (Stride){LANES * block->out_stride.bytes});
  }
  NO_UNROLL
  for (size_t at = 0; rows != 0 && at < NR; at += LANES) {
    store_square(block, sums + at * MOST_ROWS, rows, column + at, out + at);
  }
}

static bool multiply_rows(const Gemm* gemm, const ChannelOps* ops, Tile tile, GemmRows rows,
                          Block* block) {
  const PackedWeights packed = gemm->weights;
  const size_t vectors = max_size(divide_up(block->rows, LANES), FEWEST_VECTORS);
  const size_t end = tile.first_column + tile.columns;
  for (size_t index = 0; index < block_count(packed); index++) {
    const size_t first = block_start(packed, index), next = block_start(packed, index + 1);
    if (!take_inputs(block, vectors, rows.left + first, rows.left_stride, next - first))
      return false;
    block->is_first = first == 0;
    block->ops = next == packed.depth ? ops : NULL;
    const uint32_t* starts = gemm->sparsity.pruned->starts + index * packed.columns;
    for (size_t column = tile.first_column; column < end; column += NR) {
      kernels[vectors - FEWEST_VECTORS](block, starts + column);
      store_panel(block, column, rows.out + column);
    }
  }
  return true;
}

size_t multiply_pruned(const Gemm* gemm, const ChannelOps* ops, Tile tile, GemmRows rows) {
  if (tile.rows < FEWEST_VECTORS * LANES || !gemm->sparsity.pruned->is_complete) return 0;
  tile.columns -= tile.columns % NR;
  Block block;
  block.terms = (const Term*)(gemm->sparsity.pruned->starts + start_count(gemm->weights));
  block.out_stride = stride_of(rows.out_stride);
  const size_t most = gemm->large_tiles ? MOST_VECTORS : MOST_VECTORS_OF_SMALL_TILE;
  for (size_t left = tile.rows; left != 0; left -= block.rows) {
    block.rows = min_size(round_up(divide_up(left, divide_up(left, most * LANES)), LANES), left);
    if (!multiply_rows(gemm, ops, tile, rows, &block)) return 0;
    rows.left += block.rows * rows.left_stride;
    rows.out += block.rows * rows.out_stride;
  }
  return tile.columns;
}
