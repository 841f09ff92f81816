/* Keeping a tile of sums in the registers of the engine's compiler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/sizes.h"
#include "kernels/simd.h"

/* How many of `left` rows or pixels the next tile takes. The last two tiles share what is left, as
 * few sums cannot hide their latency. */
static inline size_t even_piece(size_t left, size_t most) {
  if (left >= 2 * most) return most;
  return left <= most ? left : left - left / 2;
}

/* How many such tiles in a row to give one call, which costs up to a fifth of a small one. They are
 * of one size, and the last of all comes alone. */
static inline size_t even_piece_run(size_t left, size_t most) {
  return left >= 2 * most ? left / most - 1 : 1;
}

/* The same where tiles of `most` rows and of one less are the quickest: how many of the first kind
 * leave rows that fill the second, if any do. */
static inline size_t full_tiles(size_t left, size_t most) {
  const size_t short_rows = (most - left % most) % most * (most - 1);
  return left > short_rows ? (left - short_rows) / most : 0;
}

static inline size_t next_height(size_t left, size_t most) {
  return full_tiles(left, most) != 0 ? most : divide_up(left, divide_up(left, most));
}

/* Hides where a pointer came from. The compiler then keeps it in a register of its own, and reaches
 * its neighbours by constant offsets. */
ALWAYS_INLINE float* in_register(const float* pointer) {
  __asm__("" : "+r"(pointer));
  return (float*)pointer;
}

/* A stride that a loop reads from memory as bytes. Given floats, the engine scales it at each step,
 * which takes twice as long on some processors. */
typedef struct {
  size_t bytes;
} Stride;

static inline Stride stride_of(size_t floats) {
  return (Stride){floats * sizeof(float)};
}

/* The same for a stride that the compiler would otherwise see through. */
ALWAYS_INLINE Stride opaque_stride(size_t floats) {
  Stride stride = stride_of(floats);
  __asm__("" : "+r"(stride.bytes));
  return stride;
}

ALWAYS_INLINE float* advance(const float* at, Stride stride) {
  return (float*)((const char*)at + stride.bytes);
}
