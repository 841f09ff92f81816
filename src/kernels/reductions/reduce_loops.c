#include "kernels/reductions/reduce_loops.h"

#include <math.h>

#include "base/memory.h"

enum { ACCUMULATORS = 4, STEP = ACCUMULATORS * LANES, LONG_ROW = 4 * STEP };

ALWAYS_INLINE v128_t identity(Fold fold) {
  if (fold == FOLD_MAX) return wasm_f32x4_const_splat(-INFINITY);
  if (fold == FOLD_MIN) return wasm_f32x4_const_splat(INFINITY);
  if (fold == FOLD_INT_MAX) return wasm_i32x4_const_splat(INT32_MIN);
  if (fold == FOLD_INT_MIN) return wasm_i32x4_const_splat(INT32_MAX);
  return wasm_i32x4_splat(fold == FOLD_INT_PRODUCT);
}

/* A NaN in x sets every bit of a maximum or minimum, which is a NaN too. */
ALWAYS_INLINE v128_t combine(Fold fold, v128_t total, v128_t x) {
  if (fold == FOLD_SUM) return wasm_f32x4_add(total, x);
  if (fold == FOLD_MAX) return wasm_v128_or(wasm_f32x4_pmax(total, x), wasm_f32x4_ne(x, x));
  if (fold == FOLD_MIN) return wasm_v128_or(wasm_f32x4_pmin(total, x), wasm_f32x4_ne(x, x));
  if (fold == FOLD_INT_SUM) return wasm_i32x4_add(total, x);
  if (fold == FOLD_INT_PRODUCT) return wasm_i32x4_mul(total, x);
  return fold == FOLD_INT_MAX ? wasm_i32x4_max(total, x) : wasm_i32x4_min(total, x);
}

ALWAYS_INLINE v128_t take(Fold fold, v128_t total, v128_t x, v128_t scale) {
  return fold == FOLD_SUM ? simd_madd(x, scale, total) : combine(fold, total, x);
}

ALWAYS_INLINE v128_t combine_all(Fold fold, const v128_t totals[ACCUMULATORS]) {
  return combine(fold, combine(fold, totals[0], totals[1]), combine(fold, totals[2], totals[3]));
}

ALWAYS_INLINE void take_four(Fold fold, v128_t totals[ACCUMULATORS], const int32_t* from,
                             size_t gap, v128_t scale) {
  UNROLL
  for (size_t part = 0; part < ACCUMULATORS; part++) {
    totals[part] = take(fold, totals[part], wasm_v128_load(from + part * gap), scale);
  }
}

/* Takes the lanes that `mask` marks of the vector at `from`. */
ALWAYS_INLINE v128_t take_masked(Fold fold, v128_t total, const int32_t* from, v128_t mask,
                                 v128_t scale) {
  return take(fold, total, simd_select(mask, wasm_v128_load(from), identity(fold)), scale);
}

/* Takes `count` neighbouring values into the lanes of `total`. */
ALWAYS_INLINE v128_t take_run(Fold fold, v128_t total, const int32_t* from, size_t count,
                              v128_t scale) {
  for (; count >= LANES; count -= LANES, from += LANES) {
    total = take(fold, total, wasm_v128_load(from), scale);
  }
  if (count == 0) return total;
  return take_masked(fold, total, from, first_lanes(count), scale);
}

ALWAYS_INLINE v128_t take_long_run(Fold fold, const int32_t* from, size_t count, v128_t scale) {
  v128_t totals[ACCUMULATORS] = {identity(fold), identity(fold), identity(fold), identity(fold)};
  for (; count >= STEP; count -= STEP, from += STEP) take_four(fold, totals, from, LANES, scale);
  return take_run(fold, combine_all(fold, totals), from, count, scale);
}

/* Short rows go four at a time, so that one transpose finishes them all. */
ALWAYS_INLINE void along_rows(Fold fold, const FoldBlock* block) {
  const size_t rows = block->rows, columns = block->columns, stride = block->stride;
  const v128_t scale = wasm_f32x4_splat(block->scale);
  const int32_t* from = block->from;
  const v128_t last_lanes = first_lanes((columns - 1) % LANES + 1);
  size_t row = 0;
  for (; columns != 0 && columns < LONG_ROW && row + LANES <= rows; row += LANES) {
    v128_t totals[LANES] = {identity(fold), identity(fold), identity(fold), identity(fold)};
    const int32_t* at = from + row * stride;
    NO_UNROLL
    for (size_t left = columns; left > LANES; left -= LANES, at += LANES) {
      take_four(fold, totals, at, stride, scale);
    }
    UNROLL
    for (size_t lane = 0; lane < LANES; lane++, at += stride) {
      totals[lane] = take_masked(fold, totals[lane], at, last_lanes, scale);
    }
    simd_transpose(totals);
    wasm_v128_store(block->to + row, combine_all(fold, totals));
  }
  for (; row < rows; row++) {
    v128_t total = take_long_run(fold, from + row * stride, columns, scale);
    total = combine(fold, total, swap_halves(total));
    wasm_v128_store32_lane(block->to + row, combine(fold, total, swap_neighbours(total)), 0);
  }
}

ALWAYS_INLINE void next_matrix(FoldBlock* block) {
  block->matrices--;
  block->from += block->rows * block->stride;
  block->to += block->stride;
}

ALWAYS_INLINE void down_four_vectors(Fold fold, const FoldBlock* block, size_t column,
                                     v128_t scale) {
  v128_t totals[ACCUMULATORS] = {identity(fold), identity(fold), identity(fold), identity(fold)};
  for (size_t row = 0, at = column; row < block->rows; row++, at += block->stride) {
    take_four(fold, totals, block->from + at, LANES, scale);
  }
  UNROLL
  for (size_t part = 0; part < ACCUMULATORS; part++) {
    wasm_v128_store(block->to + column + part * LANES, totals[part]);
  }
}

ALWAYS_INLINE void down_one_vector(Fold fold, const FoldBlock* block, size_t column, v128_t scale) {
  v128_t totals[ACCUMULATORS] = {identity(fold), identity(fold), identity(fold), identity(fold)};
  size_t left = block->rows, at = column;
  for (; left >= ACCUMULATORS; left -= ACCUMULATORS, at += ACCUMULATORS * block->stride) {
    take_four(fold, totals, block->from + at, block->stride, scale);
  }
  for (; left > 0; left--, at += block->stride) {
    totals[0] = take(fold, totals[0], wasm_v128_load(block->from + at), scale);
  }
  simd_store_some(block->to + column, combine_all(fold, totals), block->columns - column);
}

/* A loop down the columns jumps from row to row, which the processor does not see coming once rows
 * are long. WebAssembly has no prefetch, so this first reads a value of each cache line, in order.
 */
__attribute__((noinline)) static void fetch_rows(const void* values, size_t rows, size_t columns,
                                                 size_t stride) {
  NO_UNROLL
  for (const volatile int32_t* row = values; rows > 0; rows--, row += stride) {
    NO_UNROLL
    for (size_t column = 0; column < columns; column += CACHE_LINE / sizeof *row) (void)row[column];
  }
}

ALWAYS_INLINE void down_columns(Fold fold, const FoldBlock* first) {
  const v128_t scale = wasm_f32x4_splat(first->scale);
  for (FoldBlock block = *first; block.matrices > 0; next_matrix(&block)) {
    if (block.fetches_first) fetch_rows(block.from, block.rows, block.columns, block.stride);
    size_t column = 0;
    for (; column + STEP <= block.columns; column += STEP)
      down_four_vectors(fold, &block, column, scale);
    for (; column < block.columns; column += LANES) down_one_vector(fold, &block, column, scale);
  }
}

#define DEFINE_LOOPS(name, fold)                       \
  static void name##_rows(const FoldBlock* block) {    \
    along_rows(fold, block);                           \
  }                                                    \
  static void name##_columns(const FoldBlock* block) { \
    down_columns(fold, block);                         \
  }

DEFINE_LOOPS(sum, FOLD_SUM)
DEFINE_LOOPS(max, FOLD_MAX)
DEFINE_LOOPS(min, FOLD_MIN)
DEFINE_LOOPS(int_sum, FOLD_INT_SUM)
DEFINE_LOOPS(int_product, FOLD_INT_PRODUCT)
DEFINE_LOOPS(int_max, FOLD_INT_MAX)
DEFINE_LOOPS(int_min, FOLD_INT_MIN)

const FoldLoops fold_loops[FOLD_COUNT] = {
    [FOLD_SUM] = {sum_rows, sum_columns},
    [FOLD_MAX] = {max_rows, max_columns},
    [FOLD_MIN] = {min_rows, min_columns},
    [FOLD_INT_SUM] = {int_sum_rows, int_sum_columns},
    [FOLD_INT_PRODUCT] = {int_product_rows, int_product_columns},
    [FOLD_INT_MAX] = {int_max_rows, int_max_columns},
    [FOLD_INT_MIN] = {int_min_rows, int_min_columns},
};
