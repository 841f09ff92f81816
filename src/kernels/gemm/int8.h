/* Products in 8 bits. Weights are scaled by column to signed bytes, and inputs by row to 7 bits,
 * the most that relaxed SIMD multiplies alike on every processor. The integer sums are exact, so no
 * result depends on the kernel, the thread count or the processor. */
#pragma once

#include "kernels/gemm/packing.h"
#include "kernels/simd.h"
#include "kernels/step.h"

enum {
  INT8_MR = 4,
  WIDE_INT8_MR = 5,
  INT8_NR = LANES,
  /* A turn of the inner loop takes this many terms. The depth is padded to whole turns. */
  INT8_TURN = 16,
  /* The columns are padded to this many, which the kernels for few rows take at once. */
  INT8_GRAIN = 4 * INT8_NR,
  LARGEST_INT8 = 127,
  /* Up to here a sum fits 32 bits. */
  DEEPEST_INT8 = 1 << 17,
};

/* A lane of sums takes LANE_TERMS adjacent terms from one instruction. Plain SIMD multiplies
 * nothing narrower than 16 bits. */
#ifdef __wasm_relaxed_simd__
typedef uint8_t QuantizedInput;
#else
typedef int16_t QuantizedInput;
#endif
enum { LANE_TERMS = sizeof(int32_t) / sizeof(QuantizedInput) };

/* A weight is its value times its column's scale. A panel holds INT8_NR columns: LANE_TERMS terms
 * of each in turn, and then the next terms. */
typedef struct {
  int8_t* values;
  float* scales;
  int32_t* totals; /* Of each column's values. */
  size_t depth;    /* Padded. */
} Int8Weights;

static inline uint64_t int8_weights_bytes(size_t depth, size_t columns) {
  return (round_up(depth, INT8_TURN) + sizeof(float) + sizeof(int32_t)) *
         (uint64_t)round_up(columns, INT8_GRAIN);
}

static inline Int8Weights int8_weights_at(void* block, size_t depth, size_t columns) {
  columns = round_up(columns, INT8_GRAIN);
  float* scales = block;
  int32_t* totals = (int32_t*)(scales + columns);
  return (Int8Weights){(int8_t*)(totals + columns), scales, totals, round_up(depth, INT8_TURN)};
}

/* An input is (value - zero) * scale. The scale is NaN for a row that only float32 can hold. */
typedef struct {
  float scale;
  int32_t zero;
} RowScale;

/* Quantizes the INT8_NR columns of `from` that start at `from_column`, into those at `column`. */
void quantize_panel(PackedWeights from, size_t from_column, Int8Weights to, size_t column);

RowScale quantize_row(const float* from, size_t count, QuantizedInput* to);

/* A few rows by some whole grains of columns. */
typedef struct {
  const QuantizedInput* inputs; /* Of the first row. */
  const int8_t* weights;        /* Of the first column. */
  size_t depth, columns;
  int32_t* sums; /* Rows of INT8_SUMS_STRIDE. */
} Int8Block;

enum { MOST_INT8_COLUMNS = 1024, INT8_SUMS_STRIDE = MOST_INT8_COLUMNS + INT8_GRAIN };

typedef void Int8Kernel(const Int8Block* block);

typedef struct {
  size_t mr;
  Int8Kernel* by_rows[WIDE_INT8_MR]; /* For one row, for two, and so on. */
} Int8Kernels;

const Int8Kernels* choose_int8_kernels(StepBuilder* step);
