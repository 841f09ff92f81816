/* The streamed product of a few rows, which copies nothing. Threads that shared its columns would
 * each read short bits of every row of the weights, and together be no faster than one. So they
 * share pieces of the depth, whose sums a second stage adds up. The pieces depend on the shape
 * alone, and so does the result. */
#include <string.h>

#include "kernels/bundle.h"
#include "kernels/gemm/accumulate.h"
#include "kernels/gemm/few_rows.h"
#include "kernels/gemm/streamed.h"
#include "kernels/gemm/tiles.h"

enum {
  /* The sums go to memory and back for this many terms. */
  PASS_TERMS = 16,
  /* Up to here, fetching the weights takes all the time. */
  MOST_WAITING_ROWS = 4,
  PAGE_FLOATS = 1024,
  ITEM_COLUMNS = 256,
};

_Static_assert((size_t)BUNDLE_LANES == COLUMN_GRAIN, "a bundle must be a grain of columns");

typedef struct {
  Streamed product;
  size_t pieces, piece_terms;
  TileSize tiles;
  Buffer sums; /* The rows of each piece in turn. */
} Job;

/* A pass takes one term from each of several parts of the piece, as the processor fetches that many
 * long streams faster than neighbouring rows. Returns how many terms were added. */
static size_t add_spread_terms(const Job* job, Accumulation pass) {
  const size_t depth = job->product.depth, columns = job->product.columns;
  const size_t streams = pass.rows <= MOST_WAITING_ROWS ? PASS_TERMS / 2 : PASS_TERMS;
  const size_t part = pass.terms / streams;
  const float* left = pass.left;
  float gathered[MOST_DIRECT_ROWS][PASS_TERMS];
  pass.left = gathered[0];
  pass.left_stride = stride_of(PASS_TERMS);
  pass.terms = streams;
  pass.term_stride = stride_of(part * columns);
  for (const float* end = left + part; left != end; left++, pass.weights += columns) {
    for (size_t row = 0; row < pass.rows; row++) {
      const float* from = left + row * depth;
      for (size_t half = 0; half < streams; half += PASS_TERMS / 2) {
        UNROLL
        for (size_t i = 0; i < PASS_TERMS / 2; i++, from += part) gathered[row][half + i] = *from;
      }
    }
    accumulate(pass, job->tiles);
  }
  return part * streams;
}

static void sum_tile(const Job* job, Accumulation sum) {
  for (size_t row = 0; row < sum.rows; row++) {
    memset(sum.sums + row * sums_stride(job->product.columns), 0,
           round_up(sum.columns, NR) * sizeof(float));
  }
  /* Rows of weights that fill a page of memory each are streams already, if short ones. */
  const bool spreads = sum.rows <= MOST_WAITING_ROWS || job->product.columns < PAGE_FLOATS;
  size_t done = spreads ? add_spread_terms(job, sum) : 0;
  for (Accumulation pass = sum; done < sum.terms; done += pass.terms) {
    pass.left = sum.left + done;
    pass.weights = sum.weights + done * job->product.columns;
    pass.terms = min_size(PASS_TERMS, sum.terms - done);
    accumulate(pass, job->tiles);
  }
}

static void sum_piece(const Task* task, size_t piece, size_t column, size_t columns) {
  const Job* job = task->args;
  const Streamed* product = &job->product;
  const size_t first = piece * job->piece_terms, stride = sums_stride(product->columns);
  const Accumulation sum = {
      .left = (const float*)buffer_data(task, product->left) + first,
      .weights =
          (const float*)buffer_data(task, product->right) + first * product->columns + column,
      .sums = (float*)buffer_data(task, job->sums) + piece * product->rows * stride + column,
      .rows = product->rows,
      .terms = min_size(job->piece_terms, product->depth - first),
      .columns = columns,
      .left_stride = stride_of(product->depth),
      .sums_stride = stride_of(stride),
      .term_stride = stride_of(product->columns),
      .panel_stride = stride_of(NR),
  };
  if (sum.rows > FEW_ROWS) {
    sum_tile(job, sum);
    return;
  }
  FewRows rows = {sum.left,       sum.weights,      sum.sums, sum.rows, sum.terms,
                  product->depth, product->columns, stride,   false};
  const Flag* non_finite = buffer_data(task, product->non_finite);
  rows.skips_zeros = non_finite != NULL && !*non_finite && has_many_zero_terms(&rows);
  multiply_few_rows(&rows, 0, columns);
}

static void sum_items(const Task* task, size_t begin, size_t end) {
  const Streamed* product = &((const Job*)task->args)->product;
  const size_t across = divide_up(product->columns, ITEM_COLUMNS);
  /* The sums of a tile stay in the nearer caches. */
  const size_t widest = (product->rows <= MOST_WAITING_ROWS ? 4 : 1) * PAGE_FLOATS / ITEM_COLUMNS;
  for (size_t count = 0; begin < end; begin += count) {
    const size_t column = begin % across * ITEM_COLUMNS;
    count = min_size(min_size(end - begin, across - begin % across), widest);
    sum_piece(task, begin / across, column,
              min_size(count * ITEM_COLUMNS, product->columns - column));
  }
}

/* An item is a grain of columns. */
static void add_pieces(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const Streamed* product = &job->product;
  const size_t stride = sums_stride(product->columns), first = begin * COLUMN_GRAIN;
  const size_t last = min_size(end * COLUMN_GRAIN, product->columns);
  const float* sums = buffer_data(task, job->sums);
  float* out = buffer_data(task, product->out);
  for (size_t row = 0; row < product->rows; row++) {
    for (size_t at = first; at < last; at += COLUMN_GRAIN) {
      Bundle total = EACH(ZEROS);
      const float* from = sums + row * stride + at;
      for (size_t piece = 0; piece < job->pieces; piece++, from += product->rows * stride) {
        total = EACH(wasm_f32x4_add(total.at[i], wasm_v128_load(from + i * LANES)));
      }
      UNROLL
      for (size_t i = 0, column = at; i < COUNT(total.at); i++, column += LANES) {
        if (column >= last) continue;
        simd_store_some(out + row * product->out_stride + column, total.at[i], last - column);
      }
    }
  }
  const Epilogue epilogue = epilogue_bind(task, &product->epilogue);
  epilogue_run(&epilogue, (Tile){0, product->rows, first, last - first}, out, product->out_stride);
}

/* Enough pieces for the threads to share whole pages, as far as their sums stay cheap to add. */
static size_t piece_terms(const Streamed* product) {
  /* Streams that lie a large power of two apart compete for the same cache sets. */
  enum { WANTED_PAGES = 16, LONGEST_PIECE = 63 * PASS_TERMS };
  const size_t shortest = product->rows <= MOST_WAITING_ROWS ? 64 : 128;
  const size_t pieces = divide_up(WANTED_PAGES, divide_up(product->columns, PAGE_FLOATS));
  const size_t terms = round_up(divide_up(product->depth, pieces), PASS_TERMS);
  return min_size(max_size(terms, shortest), LONGEST_PIECE);
}

void direct_prepare(StepBuilder* step, const Streamed* product) {
  Job job = {.product = *product,
             .piece_terms = piece_terms(product),
             .tiles = choose_accumulation_tiles(step)};
  job.pieces = divide_up(product->depth, job.piece_terms);
  const uint64_t rows = (uint64_t)job.pieces * product->rows;
  job.sums = step_scratch(step, rows * sums_stride(product->columns) * sizeof(float));
  const Job* kept = STEP_KEEP(step, job);
  const size_t across = divide_up(product->columns, ITEM_COLUMNS);
  step_add_coarse(step, sum_items, kept, job.pieces * across,
                  streamed_cycles(product->rows, job.piece_terms, product->columns / across));
  step_add_coarse(step, add_pieces, kept, divide_up(product->columns, COLUMN_GRAIN),
                  rows * COLUMN_GRAIN / 2);
}
