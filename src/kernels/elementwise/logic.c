/* Comparisons, truth values and selection. */
#include "kernels/elementwise/rows.h"
#include "kernels/simd_math.h"

/* Turns a mask into 0 or 1. */
ALWAYS_INLINE v128_t truth(v128_t mask) {
  return wasm_u32x4_shr(mask, 31);
}

ALWAYS_INLINE v128_t is_false(v128_t a) {
  return wasm_i32x4_eq(a, wasm_i32x4_const_splat(0));
}

ALWAYS_INLINE v128_t is_true(v128_t a) {
  return wasm_u32x4_min(a, wasm_i32x4_const_splat(1));
}

FAST_ROW(copy, a)
FAST_ROW(select, simd_select(is_false(a), c, b))
FAST_ROW(less, truth(wasm_f32x4_lt(a, b)))
FAST_ROW(less_equal, truth(wasm_f32x4_le(a, b)))
FAST_ROW(equal_int, truth(wasm_i32x4_eq(a, b)))

VECTOR_ROW(equal, truth(wasm_f32x4_eq(a, b)))
VECTOR_ROW(not_equal, truth(wasm_f32x4_ne(a, b)))
VECTOR_ROW(less_int, truth(wasm_i32x4_lt(a, b)))
VECTOR_ROW(less_equal_int, truth(wasm_i32x4_le(a, b)))
VECTOR_ROW(not_equal_int, truth(wasm_i32x4_ne(a, b)))

VECTOR_ROW(is_nan, truth(wasm_f32x4_ne(a, a)))
VECTOR_ROW(is_inf, truth(simd_is_infinite(a)))
VECTOR_ROW(is_finite, truth(wasm_f32x4_lt(wasm_f32x4_abs(a), SPLAT(INFINITY))))
VECTOR_ROW(is_nonzero, truth(wasm_f32x4_ne(a, ZEROS)))
VECTOR_ROW(is_nonzero_int, is_true(a))

VECTOR_ROW(logical_not, truth(is_false(a)))
VECTOR_ROW(logical_and, is_true(wasm_u32x4_min(a, b)))
VECTOR_ROW(logical_or, is_true(wasm_v128_or(a, b)))
