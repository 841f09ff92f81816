/* Included before each of XNNPACK's GEMM microkernels, whose rows the build passes as ROWS. It
 * replaces the clamp that ends each tile, for two reasons:
 *
 * - XNNPACK starts its sums from the bias. We pack zeros there, and apply our channel ops here.
 * - It clamps with max(bound, sum), which turns a NaN into the bound. With the operands swapped,
 *   the same instruction keeps it.
 *
 * The macros use the names of the microkernels' variables, which the pinned source fixes. */
#pragma once

#include "kernels/gemm/xnnpack_params.h"

#define OUR_PARAMS ((const XnnpackParams*)params)

#define EACH_OF_4(X) X(0) X(1) X(2) X(3)
#define EACH_OF_6(X) EACH_OF_4(X) X(4) X(5)
#define EACH_OF(rows, X) EACH_OF_##rows(X)
#define EACH_ROW(rows, X) EACH_OF(rows, X)
#define LIST_ROW(row) vacc##row##x0123, vacc##row##x4567,
#define UPDATE_ROW(row) vacc##row##x0123 = all[2 * (row)], vacc##row##x4567 = all[2 * (row) + 1];

/* The first sum to be clamped is row 0's first, and the whole tile is finished then. */
#define FINISHED(sum)                                                                  \
  ({                                                                                   \
    if (&(sum) == &vacc0x0123) {                                                       \
      v128_t all[] = {EACH_ROW(ROWS, LIST_ROW)};                                       \
      shift_and_scale(OUR_PARAMS->ops, OUR_PARAMS->end_column - nc, all, 2 * ROWS, 2); \
      EACH_ROW(ROWS, UPDATE_ROW)                                                       \
    }                                                                                  \
    sum;                                                                               \
  })

#define wasm_f32x4_pmax(bound, sum) (wasm_f32x4_pmax)(FINISHED(sum), bound)
#define wasm_f32x4_pmin(bound, sum) (wasm_f32x4_pmin)(sum, bound)
#define wasm_f32x4_relaxed_max wasm_f32x4_pmax
#define wasm_f32x4_relaxed_min wasm_f32x4_pmin
