/* Products in 8 bits. Weights have a scale for each column, and inputs one for each row. The
 * integer sums are exact, so no result depends on the kernel or the thread count. */
#pragma once

#include "kernels/gemm/packing.h"
#include "kernels/registers.h"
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
  int32_t* zeros; /* What stands for zero in each column. Only some files' weights end with them. */
  size_t depth;   /* Padded. */
} Int8Weights;

static inline uint64_t int8_weights_bytes(size_t depth, size_t columns) {
  return (round_up(depth, INT8_TURN) + sizeof(float) + sizeof(int32_t)) *
         (uint64_t)round_up(columns, INT8_GRAIN);
}

static inline Int8Weights int8_weights_at(void* block, size_t depth, size_t columns) {
  columns = round_up(columns, INT8_GRAIN);
  float* scales = block;
  int32_t* totals = (int32_t*)(scales + columns);
  int8_t* values = (int8_t*)(totals + columns);
  depth = round_up(depth, INT8_TURN);
  return (Int8Weights){values, scales, totals, (int32_t*)(values + depth * columns), depth};
}

/* An input is (value - zero) * scale. The scale is NaN for a row that only float32 can hold. */
typedef struct {
  float scale;
  int32_t zero;
  int32_t total; /* Of value - zero. It is set only for weights that have zeros. */
} RowScale;

/* Inputs are rounded to the whole numbers from `least` to `least + steps`. */
typedef struct {
  int32_t least, steps;
} InputRange;

/* The most that relaxed SIMD multiplies alike on every processor. */
#define SEVEN_BITS ((InputRange){0, LARGEST_INT8})

/* The range that this engine multiplies exactly by any weights. Only x86 processors without VNNI
 * are limited to SEVEN_BITS. */
InputRange choose_input_range(StepBuilder* step);

/* The whole number that an input stands for, before its row's zero is taken from it. */
static inline int32_t input_value(QuantizedInput input, InputRange range) {
  return (uint8_t)(input - range.least) + range.least;
}

/* Adding this rounds a float to a whole number, which then stands in its low bits. */
static const float ROUNDER = 0x1.8p23f;

/* Narrower ranges are widened to this one, so that the inverse of a scale is finite. */
static const float NARROWEST_RANGE = 0x1p-100f;

/* `offset` is the bits of ROUNDER, less the number that stands for zero. */
ALWAYS_INLINE v128_t rounded(v128_t x, v128_t factor, v128_t offset) {
  return wasm_i32x4_sub(wasm_f32x4_add(wasm_f32x4_mul(x, factor), wasm_f32x4_splat(ROUNDER)),
                        offset);
}

/* The same as in_register, for any pointer. */
#define HELD(pointer) ((__typeof__(pointer))in_register((const void*)(pointer)))

/* Adds LANE_TERMS products to each lane. `small` has 7 bits, or is within the input range. */
ALWAYS_INLINE v128_t add_products(v128_t sums, v128_t any, v128_t small) {
#ifdef __wasm_relaxed_simd__
  return wasm_i32x4_relaxed_dot_i8x16_i7x16_add(any, small, sums);
#else
  return wasm_i32x4_add(sums, wasm_i32x4_dot_i16x8(any, small));
#endif
}

/* Quantizes the INT8_NR columns of `from` that start at `from_column`, into those at `column`. */
void quantize_panel(PackedWeights from, size_t from_column, Int8Weights to, size_t column);

RowScale quantize_row(const float* from, size_t count, InputRange grid, QuantizedInput* to);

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
  Int8Kernel* by_rows[WIDE_INT8_MR]; /* For one row, for two, and so on. One may read a row more. */
} Int8Kernels;

/* For weights that quantize_panel has made. */
const Int8Kernels* choose_int8_kernels(StepBuilder* step, size_t rows);

/* For any weights. */
const Int8Kernels* choose_full_int8_kernels(StepBuilder* step, size_t rows, InputRange range);
