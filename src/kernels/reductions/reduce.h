/* What the reductions share. */
#pragma once

#include <math.h>

#include "kernels/bundle.h"
#include "kernels/kernels.h"

/* A tensor seen as [outer, length, inner], to be worked on along the middle. */
typedef struct {
  size_t outer, length, inner;
} AxisView;

/* Adds the stage that multiplies float32 values along the middle. */
void product_prepare(StepBuilder* step, AxisView view, Buffer from, Buffer to);

static inline Status check_axis(const Operand* x, int32_t axis) {
  WELL_FORMED(axis >= 0 && axis < x->rank);
  WELL_FORMED(x->dtype == TFX_FLOAT32 || x->dtype == TFX_INT32);
  return TFX_OK;
}

static inline AxisView axis_view(const Operand* x, int32_t axis) {
  return (AxisView){dims_product(x, 0, axis), x->dims[axis], dims_product(x, axis + 1, x->rank)};
}

/* Whether a mean differs from one of its terms by rounding alone. The mean of equal terms has to be
 * exact: a norm divides their distance from it by a deviation that is nearly zero. */
static inline bool nearly_equals(float mean, float term) {
  return mean != term && fabsf(mean - term) <= 1e-5f * fabsf(term);
}

ALWAYS_INLINE float sum_of_lanes(v128_t x) {
  x = wasm_f32x4_add(x, swap_halves(x));
  return wasm_f32x4_extract_lane(wasm_f32x4_add(x, swap_neighbours(x)), 0);
}

ALWAYS_INLINE v128_t add_vectors(Bundle x) {
  return wasm_f32x4_add(wasm_f32x4_add(x.at[0], x.at[1]), wasm_f32x4_add(x.at[2], x.at[3]));
}

/* Puts element i of four neighbouring short rows in block[i]. If fewer `rows` are left, the first
 * stands in for the missing ones. */
ALWAYS_INLINE void load_transposed(v128_t block[LANES], const void* from, size_t length,
                                   size_t rows) {
  UNROLL
  for (size_t row = 0; row < LANES; row++) {
    block[row] = wasm_v128_load((const int32_t*)from + (row < rows ? row * length : 0));
  }
  simd_transpose(block);
}

/* The greater of two vectors of float32 or int32. A NaN in `x` never wins; one in `best` stays. */
ALWAYS_INLINE v128_t keep_greater(bool is_float, v128_t best, v128_t x) {
  return is_float ? wasm_f32x4_pmax(best, x) : wasm_i32x4_max(best, x);
}
