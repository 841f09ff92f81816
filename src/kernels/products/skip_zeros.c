#include "kernels/products/skip_zeros.h"

#include "kernels/products/registers.h"
#include "kernels/simd.h"

enum {
  /* Each value is used for one row only, so its sums alone must fill the registers. */
  FEWEST_PANELS = 3,
  MOST_PANELS = SKIPPING_COLUMNS / WIDE_PANEL,
  FEWEST_COLUMNS = 32,
  PANEL_VECTORS = WIDE_PANEL / LANES,
  MASK_BITS = 64,
  /* Every product loads a weight, so a block of this many rows must stay in the first cache. */
  BLOCK_MASKS = 2,
  BLOCK_DEPTH = BLOCK_MASKS * MASK_BITS,
  /* Fewer rows would not pay for bringing a block into that cache. */
  FEWEST_ROWS = 6,
};

bool can_skip_zeros(size_t depth, size_t columns) {
  return depth >= MASK_BITS && columns >= FEWEST_COLUMNS;
}

/* A bit for each of up to MASK_BITS values that is not +0. */
ALWAYS_INLINE uint64_t nonzero_mask(const float* values, size_t count) {
  enum { STEP = 4 * LANES };
  uint64_t mask = 0;
  size_t at = 0;
  for (; at + STEP <= count; at += STEP) {
    /* Narrowing saturates, so only zero gives zero. */
    const v128_t* from = (const void*)(values + at);
    const v128_t bytes = wasm_i8x16_narrow_i16x8(
        wasm_i16x8_narrow_i32x4(wasm_v128_load(from), wasm_v128_load(from + 1)),
        wasm_i16x8_narrow_i32x4(wasm_v128_load(from + 2), wasm_v128_load(from + 3)));
    mask |= (uint64_t)(wasm_i8x16_bitmask(wasm_i8x16_eq(bytes, wasm_i8x16_splat(0))) ^ 0xFFFF)
            << at;
  }
  for (; at < count; at++) mask |= (uint64_t)(values[at] != 0) << at;
  return mask;
}

/* One block of depth, for some panels and all rows of a tile. */
typedef struct {
  const uint64_t* masks;
  size_t rows;
  const float* left;
  size_t left_stride;
  const float* biases; /* Of the first panel. NULL after the first block: `out` has the sums. */
  const float* weights;
  Stride panel_stride;
  bool clamps;
  float low, high;
  float* out;
  size_t out_stride;
} Block;

ALWAYS_INLINE void multiply_block(const Block* block, size_t panels) {
  const Stride panel_stride = block->panel_stride;
  for (size_t row = 0; row < block->rows; row++) {
    float* out = block->out + row * block->out_stride;
    const float* start = block->biases != NULL ? block->biases : out;
    const Stride start_step = block->biases != NULL ? panel_stride : stride_of(WIDE_PANEL);
    v128_t sums[MOST_PANELS * PANEL_VECTORS];
    UNROLL
    for (size_t i = 0; i < panels * PANEL_VECTORS; i += PANEL_VECTORS) {
      sums[i] = wasm_v128_load(start);
      sums[i + 1] = wasm_v128_load(start + LANES);
      start = advance(start, start_step);
    }
    NO_UNROLL
    for (size_t word = 0; word < BLOCK_MASKS; word++) {
      const float* left = block->left + row * block->left_stride + word * MASK_BITS;
      const float* weights = block->weights + word * MASK_BITS * WIDE_PANEL;
      for (uint64_t mask = block->masks[row * BLOCK_MASKS + word]; mask != 0; mask &= mask - 1) {
        const size_t k = __builtin_ctzll(mask);
        const v128_t value = wasm_v128_load32_splat(left + k);
        const float* panel = weights + k * WIDE_PANEL;
        UNROLL
        for (size_t i = 0; i < panels * PANEL_VECTORS; i += PANEL_VECTORS) {
          sums[i] = simd_madd(value, wasm_v128_load(panel), sums[i]);
          sums[i + 1] = simd_madd(value, wasm_v128_load(panel + LANES), sums[i + 1]);
          panel = advance(panel, panel_stride);
        }
      }
    }
    if (block->clamps) {
      const v128_t low = wasm_v128_load32_splat(&block->low);
      const v128_t high = wasm_v128_load32_splat(&block->high);
      UNROLL
      for (size_t i = 0; i < panels * PANEL_VECTORS; i++) sums[i] = simd_clamp(sums[i], low, high);
    }
    UNROLL
    for (size_t i = 0; i < panels * PANEL_VECTORS; i++) wasm_v128_store(out + i * LANES, sums[i]);
  }
}

#define EACH_PANEL_COUNT(X) X(3) X(4) X(5) X(6)
#define KERNEL(panels)                                \
  static void skipping_##panels(const Block* block) { \
    multiply_block(block, panels);                    \
  }
#define NAME(panels) skipping_##panels,

EACH_PANEL_COUNT(KERNEL)

static void (*const kernels[])(const Block*) = {EACH_PANEL_COUNT(NAME)};

/* Judges by two rows. Measured: a product costs a quarter more here, and a mask bit as much as
 * three products. */
static bool has_enough_zeros(const Product* product, Tile tile, const float* left, size_t stride) {
  uint64_t nonzero = 0;
  for (size_t row = tile.rows / 4; row < tile.rows; row += tile.rows - tile.rows / 2) {
    for (size_t k = 0; k < product->depth; k += MASK_BITS) {
      const size_t count = min_size(MASK_BITS, product->depth - k);
      nonzero += __builtin_popcountll(nonzero_mask(left + row * stride + k, count));
    }
  }
  return nonzero * 5 * tile.columns < 2 * (uint64_t)product->depth * 4 * (tile.columns - 3);
}

size_t multiply_skipping_zeros(const Product* product, Tile tile, const float* left,
                               size_t left_stride, float* out, size_t out_stride) {
  if (tile.rows < FEWEST_ROWS || !can_skip_zeros(product->depth, tile.columns)) return 0;
  if (!has_enough_zeros(product, tile, left, left_stride)) return 0;
  const size_t panels = tile.columns / WIDE_PANEL;
  const size_t group_count = large_tiles ? divide_up(panels, MOST_PANELS) : panels / FEWEST_PANELS;
  uint64_t masks[MOST_TILE_ROWS * BLOCK_MASKS];
  Block block = {.masks = masks,
                 .rows = tile.rows,
                 .left_stride = left_stride,
                 .panel_stride = stride_of((product->depth + 1) * WIDE_PANEL),
                 .low = product->low,
                 .high = product->high,
                 .out_stride = out_stride};
  for (size_t first = 0; first < product->depth; first += BLOCK_DEPTH) {
    for (size_t i = 0; i < tile.rows * BLOCK_MASKS; i++) {
      const size_t k = min_size(first + i % BLOCK_MASKS * MASK_BITS, product->depth);
      masks[i] = nonzero_mask(left + i / BLOCK_MASKS * left_stride + k,
                              min_size(MASK_BITS, product->depth - k));
    }
    const bool last = product->depth - first <= BLOCK_DEPTH;
    block.left = left + first;
    block.clamps = last && clamps_anything(product->low, product->high);
    for (size_t done = 0, groups = group_count; groups != 0; groups--) {
      const size_t count = divide_up(panels - done, groups);
      const size_t column = tile.first_column + done * WIDE_PANEL;
      const float* packed = product->packed + column * (product->depth + 1);
      block.biases = first == 0 ? packed : NULL;
      block.weights = packed + (first + 1) * WIDE_PANEL;
      block.out = out + column;
      kernels[count - FEWEST_PANELS](&block);
      done += count;
    }
  }
  return panels * WIDE_PANEL;
}
