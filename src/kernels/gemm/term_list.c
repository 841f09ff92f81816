#include "kernels/gemm/term_list.h"

#include "base/sizes.h"
#include "kernels/registers.h"

enum { ROW_BYTES = LISTED_ROW_FLOATS * sizeof(float), ALL_LANES = 0xF, TURN = 4 * LANES };

/* For each mask of the lanes to drop, the others in order. */
// clang-format off
#define LANES_KEPT(X)                                     \
  X(0, 1, 2, 3) X(1, 2, 3, 0) X(0, 2, 3, 0) X(2, 3, 0, 0) \
  X(0, 1, 3, 0) X(1, 3, 0, 0) X(0, 3, 0, 0) X(3, 0, 0, 0) \
  X(0, 1, 2, 0) X(1, 2, 0, 0) X(0, 2, 0, 0) X(2, 0, 0, 0) \
  X(0, 1, 0, 0) X(1, 0, 0, 0) X(0, 0, 0, 0) X(0, 0, 0, 0)
// clang-format on
#define BYTES_OF(lane) (0x03020100 + 0x04040404 * (lane))
#define BYTE_INDICES(a, b, c, d) {BYTES_OF(a), BYTES_OF(b), BYTES_OF(c), BYTES_OF(d)},
#define ROW_OF(lane) (ROW_BYTES * (lane))
#define ROW_OFFSETS(a, b, c, d) {ROW_OF(a), ROW_OF(b), ROW_OF(c), ROW_OF(d)},
#define WIDE_ROW_OFFSETS(a, b, c, d) ROW_OFFSETS(2 * (a), 2 * (b), 2 * (c), 2 * (d))

static const __i32x4 byte_indices[] = {LANES_KEPT(BYTE_INDICES)};
static const __i32x4 row_offsets[][ALL_LANES + 1] = {{LANES_KEPT(ROW_OFFSETS)},
                                                     {LANES_KEPT(WIDE_ROW_OFFSETS)}};

typedef struct {
  const float *first, *second;
  float* to; /* In the list's first column. */
  const __i32x4* row_offsets;
  v128_t weights, step, zeros;
} Cursor;

ALWAYS_INLINE void store_terms(float* to, v128_t weights, v128_t first, v128_t second) {
  wasm_v128_store(to, weights);
  wasm_v128_store((char*)to + offsetof(TermList, first), first);
  wasm_v128_store((char*)to + offsetof(TermList, second), second);
}

ALWAYS_INLINE void list_four_terms(Cursor* at, size_t offset, uint32_t beyond_row) {
  const v128_t a = wasm_v128_load(at->first + offset), b = wasm_v128_load(at->second + offset);
  const v128_t both_zero = wasm_f32x4_eq(wasm_v128_or(a, b), at->zeros);
  const uint32_t dropped = beyond_row | wasm_i32x4_bitmask(both_zero);
  store_terms(at->to, wasm_i32x4_add(at->weights, at->row_offsets[dropped]),
              simd_pick_bytes(a, byte_indices[dropped]), simd_pick_bytes(b, byte_indices[dropped]));
  at->to = in_register(at->to + __builtin_popcount(dropped ^ ALL_LANES));
  at->weights = wasm_i32x4_add(at->weights, at->step);
}

size_t list_terms(TermList* list, size_t count, const float* first, const float* second,
                  size_t depth, const float* weights, size_t width) {
  float* start = (float*)list->weights;
  const v128_t first_row = wasm_u32x4_splat((uintptr_t)weights);
  Cursor at = {.first = first,
               .second = second,
               .to = in_register(start + count),
               .row_offsets = row_offsets[width - 1],
               .weights = first_row,
               .step = in_order(wasm_i32x4_splat((int32_t)width * ROW_OF(LANES))),
               .zeros = in_order(wasm_f32x4_splat(0))};
  NO_UNROLL
  for (; depth >= TURN; depth -= TURN) {
    UNROLL
    for (size_t offset = 0; offset < TURN; offset += LANES) list_four_terms(&at, offset, 0);
    at.first = in_register(at.first + TURN);
    at.second = in_register(at.second + TURN);
  }
  NO_UNROLL
  for (size_t offset = 0; offset < depth; offset += LANES) {
    list_four_terms(&at, offset, (ALL_LANES << (depth - offset)) & ALL_LANES);
  }
  store_terms(at.to, first_row, at.zeros, at.zeros);
  return round_up(at.to - start, LANES);
}
