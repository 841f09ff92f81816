/* A product that reads its weights where they lie, so that they are in memory only once. */
#pragma once

#include "kernels/gemm/gemm.h"

typedef struct {
  Buffer left, right, out; /* The left-hand rows lie side by side. */
  size_t rows, depth, columns, out_stride;
  bool is_transposed; /* Of the weights. */
  EpiloguePlan epilogue;
  Buffer non_finite; /* Unless there is none, one or two rows may skip their zeros. */
} Streamed;

enum {
  /* The result is a float32 sum of float32 sums, which would drift past this depth. */
  DEEPEST_STREAMED = 1 << 17,
  /* Fewer columns make each row of the weights too short a stream. */
  FEWEST_STREAMED_COLUMNS = 32,
  /* Up to here, even a passing copy of the weights costs more than it saves. */
  MOST_DIRECT_ROWS = 15,
};

void streamed_prepare(StepBuilder* step, const Streamed* product);

/* What the two forms share. */

void direct_prepare(StepBuilder* step, const Streamed* product);

/* Fetching a weight takes about as long as four rows do. */
static inline uint64_t streamed_cycles(size_t rows, size_t terms, size_t columns) {
  return (rows + 4) * gemm_row_cycles((GemmShape){terms, columns, 1});
}
