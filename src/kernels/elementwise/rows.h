/* The loops behind the rows. Each macro defines `name_row` from an expression of the arguments
 * a, b, c, d and the constants k0, k1. */
#pragma once

#include "kernels/bundle.h"
#include "kernels/elementwise/functions.h"

#define UNUSED __attribute__((unused))

enum {
#define FUNCTION(name, arity, ...) ARITY_##name = arity,
#include "ir/functions.def"
#undef FUNCTION
};

typedef v128_t VectorFunction(v128_t a, v128_t b, v128_t c, v128_t d, v128_t k0, v128_t k1);

typedef struct {
  char* out;
  const char* arguments[MAX_ARITY];
  v128_t k0;
  v128_t k1;
} RowCursor;

ALWAYS_INLINE void advance_row(RowCursor* at, VectorFunction function, size_t arity,
                               size_t vectors) {
  /* The stores come last, so that an engine can join the vectors in pairs. */
  v128_t results[BUNDLE_VECTORS];
  UNROLL
  for (size_t v = 0; v < vectors; v++) {
    const size_t offset = v * sizeof(v128_t);
    const v128_t a = wasm_v128_load(at->arguments[0] + offset);
    const v128_t b = arity > 1 ? wasm_v128_load(at->arguments[1] + offset) : a;
    const v128_t c = arity > 2 ? wasm_v128_load(at->arguments[2] + offset) : a;
    const v128_t d = arity > 3 ? wasm_v128_load(at->arguments[3] + offset) : a;
    results[v] = function(a, b, c, d, at->k0, at->k1);
  }
  UNROLL
  for (size_t v = 0; v < vectors; v++) wasm_v128_store(at->out + v * sizeof(v128_t), results[v]);
  at->out += vectors * sizeof(v128_t);
  UNROLL
  for (size_t i = 0; i < arity; i++) at->arguments[i] += vectors * sizeof(v128_t);
}

ALWAYS_INLINE void vector_row(size_t count, void* out, const void* const* arguments,
                              const Constant constants[2], VectorFunction function, size_t arity,
                              size_t unroll) {
  RowCursor at = {
      out, {0}, wasm_v128_load32_splat(constants), wasm_v128_load32_splat(constants + 1)};
  UNROLL
  for (size_t i = 0; i < arity; i++) at.arguments[i] = arguments[i];
  if (unroll > 1) {
    NO_UNROLL
    for (; count >= unroll * LANES; count -= unroll * LANES) {
      advance_row(&at, function, arity, unroll);
    }
  }
  NO_UNROLL
  for (; count != 0; count -= LANES) advance_row(&at, function, arity, 1);
}

#define ROW(name)                                                        \
  void name##_row(size_t count, void* out, const void* const* arguments, \
                  UNUSED const Constant constants[2])

#define UNROLLED_ROW(name, unroll, expression)                                                  \
  ALWAYS_INLINE v128_t name##_of_vectors(v128_t a, UNUSED v128_t b, UNUSED v128_t c,            \
                                         UNUSED v128_t d, UNUSED v128_t k0, UNUSED v128_t k1) { \
    return expression;                                                                          \
  }                                                                                             \
  ROW(name) {                                                                                   \
    vector_row(count, out, arguments, constants, name##_of_vectors, ARITY_##name, unroll);      \
  }

/* For functions so cheap that the loop itself would show. */
#define FAST_ROW(name, expression) UNROLLED_ROW(name, BUNDLE_VECTORS, expression)

#define VECTOR_ROW(name, expression) UNROLLED_ROW(name, 1, expression)

/* Runs a row function that takes only whole bundles over fewer lanes. */
static inline void part_of_bundle(RowFunction* row, size_t count, float* out, const float* a,
                                  const Constant constants[2]) {
  float whole[BUNDLE_LANES];
  bundle_store(whole, EACH(wasm_v128_load(a + (i * LANES < count ? i * LANES : 0))));
  row(BUNDLE_LANES, whole, (const void*[]){whole}, constants);
  NO_UNROLL
  for (size_t at = 0; at < count; at += LANES) {
    wasm_v128_store(out + at, in_order(wasm_v128_load(whole + at)));
  }
}

/* For long functions of one argument, which is a bundle. */
#define BUNDLE_ROW(name, expression)                                        \
  ROW(name) {                                                               \
    const float* from = arguments[0];                                       \
    float* to = out;                                                        \
    NO_UNROLL                                                               \
    for (; count >= BUNDLE_LANES;                                           \
         count -= BUNDLE_LANES, from += BUNDLE_LANES, to += BUNDLE_LANES) { \
      const Bundle a = bundle_load(from);                                   \
      bundle_store(to, expression);                                         \
    }                                                                       \
    if (count != 0) part_of_bundle(name##_row, count, to, from, constants); \
  }

/* For functions of one or two arguments that have no vector form. */
#define SCALAR_ROW(name, Argument, Result, expression)                                            \
  ROW(name) {                                                                                     \
    const Argument *a_row = arguments[0], *b_row = arguments[ARITY_##name - 1];                   \
    _Pragma("clang loop unroll(disable) vectorize(disable)") for (size_t i = 0; i < count; i++) { \
      const Argument a = a_row[i];                                                                \
      UNUSED const Argument b = b_row[i];                                                         \
      ((Result*)out)[i] = expression;                                                             \
    }                                                                                             \
  }
