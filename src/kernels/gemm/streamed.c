/* The streamed product of many rows, which copies its weights into cache a block at a time. */
#include "kernels/gemm/streamed.h"

#include <string.h>

#include "kernels/gemm/accumulate.h"
#include "kernels/gemm/tiles.h"

enum {
  /* A stage takes this many terms at most, so that a short range still spans many columns. */
  SLAB = 1024,
  /* A block stays in the second-level cache, and is long in the direction of memory. */
  BLOCK_TERMS = 128,
  BLOCK_COLUMNS = 384,
  TRANSPOSED_BLOCK_COLUMNS = BLOCK_TERMS * BLOCK_COLUMNS / SLAB,
};

typedef struct {
  Streamed product;
  size_t first_term, terms; /* Of this stage's slab. */
  size_t tile_rows, block_terms, block_columns;
  TileSize tiles;
  ThreadBuffer sums, block;
} Job;

static void sum_slab(const Task* task, Tile tile, float* sums, size_t stride) {
  const Job* job = task->args;
  const Streamed* product = &job->product;
  const float *left = buffer_data(task, product->left), *right = buffer_data(task, product->right);
  WeightsView view = matrix_view(product->depth, product->columns, product->is_transposed);
  /* Transposed weights go a panel at a time, as each column is a stream of its own. */
  const size_t step = product->is_transposed ? NR : tile.columns;
  memset(sums, 0, tile.rows * stride * sizeof *sums);
  for (size_t term = job->first_term, end = term + job->terms; term < end; term += view.inputs) {
    view.inputs = min_size(job->block_terms, end - term);
    const PackedWeights block = {thread_data(task, job->block), view.inputs, tile.columns, NR};
    const float* corner = right + term * view.input_stride + tile.first_column * view.output_stride;
    for (size_t first = 0; first < tile.columns; first += step) {
      pack_columns(corner, &view, first, min_size(first + step, tile.columns), block);
    }
    accumulate((Accumulation){.left = left + tile.first_row * product->depth + term,
                              .weights = packed_at(block, 0, 0),
                              .sums = sums,
                              .rows = tile.rows,
                              .terms = block.depth,
                              .columns = tile.columns,
                              .left_stride = stride_of(product->depth),
                              .sums_stride = stride_of(stride),
                              .term_stride = stride_of(NR),
                              .panel_stride = stride_of(panel_floats(block))},
               job->tiles);
  }
}

static void multiply_tile(const Task* task, Tile tile) {
  const Job* job = task->args;
  const Streamed* product = &job->product;
  const size_t stride = sums_stride(tile.columns);
  float* sums = thread_data(task, job->sums);
  sum_slab(task, tile, sums, stride);
  float* out = (float*)buffer_data(task, product->out) + tile.first_row * product->out_stride;
  for (size_t row = 0; row < tile.rows; row++) {
    float* to = out + row * product->out_stride + tile.first_column;
    for (size_t at = 0; at < tile.columns; at += LANES) {
      v128_t sum = wasm_v128_load(sums + row * stride + at);
      if (job->first_term != 0) sum = wasm_f32x4_add(sum, wasm_v128_load(to + at));
      simd_store_some(to + at, sum, tile.columns - at);
    }
  }
  if (job->first_term + job->terms != product->depth) return;
  const Epilogue epilogue = epilogue_bind(task, &product->epilogue);
  epilogue_run(&epilogue, tile, out, product->out_stride);
}

/* An item is a grain of columns of one tile's rows. */
static void multiply_items(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const Streamed* product = &job->product;
  const size_t across = divide_up(product->columns, COLUMN_GRAIN);
  for (size_t count = 0; begin < end; begin += count) {
    const size_t row = begin / across * job->tile_rows, column = begin % across * COLUMN_GRAIN;
    const size_t left = min_size(end - begin, across - begin % across);
    count = divide_up(left, divide_up(left, job->block_columns / COLUMN_GRAIN));
    multiply_tile(task, (Tile){row, min_size(job->tile_rows, product->rows - row), column,
                               min_size(count * COLUMN_GRAIN, product->columns - column)});
  }
}

static void blocks_prepare(StepBuilder* step, const Streamed* product) {
  const size_t widest = product->is_transposed ? TRANSPOSED_BLOCK_COLUMNS : BLOCK_COLUMNS;
  Job job = {
      .product = *product,
      .tile_rows = divide_up(product->rows, divide_up(product->rows, MOST_TILE_ROWS)),
      .block_terms = min_size(product->is_transposed ? SLAB : BLOCK_TERMS, product->depth),
      .block_columns = min_size(widest, round_up(product->columns, COLUMN_GRAIN)),
      .tiles = choose_accumulation_tiles(step),
  };
  const PackedWeights block = {NULL, job.block_terms, job.block_columns, NR};
  job.block = step_thread_scratch(step, packed_floats(block) * sizeof(float));
  job.sums = step_thread_scratch(step, job.tile_rows * sums_stride(block.columns) * sizeof(float));
  const size_t items =
      divide_up(product->rows, job.tile_rows) * divide_up(product->columns, COLUMN_GRAIN);
  for (; job.first_term < product->depth; job.first_term += job.terms) {
    const size_t left = product->depth - job.first_term;
    job.terms = min_size(round_up(divide_up(left, divide_up(left, SLAB)), LANES), left);
    step_add_coarse(step, multiply_items, STEP_KEEP(step, job), items,
                    streamed_cycles(job.tile_rows, job.terms, COLUMN_GRAIN));
  }
}

void streamed_prepare(StepBuilder* step, const Streamed* product) {
  const bool is_direct = product->rows <= MOST_DIRECT_ROWS && !product->is_transposed;
  (is_direct ? direct_prepare : blocks_prepare)(step, product);
}
