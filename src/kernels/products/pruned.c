/* A weight is a scalar here, and a vector holds four rows. So a block of the left-hand matrix is
 * transposed on the way in, and its sums on the way out. */
#include "kernels/products/pruned.h"

#include "kernels/products/registers.h"
#include "runtime/memory.h"

enum {
  /* Sums, a weight and an input fill V8's fifteen vector registers. */
  MOST_VECTORS = 13,
  MOST_VECTORS_OF_SMALL_TILE = 6,
  FEWEST_VECTORS = 3,
  MOST_ROWS = MOST_VECTORS * LANES,
  /* A block's inputs stay in the first-level cache while all columns pass. */
  BLOCK_DEPTH = 128,
};

typedef struct {
  uint32_t input_offset; /* In bytes, within a block. */
  float weight;
} Term;

static size_t block_count(const Product* product) {
  return divide_up(product->depth, BLOCK_DEPTH);
}

/* The blocks are about equal, and whole vectors deep. */
static size_t block_start(const Product* product, size_t block) {
  return (size_t)((uint64_t)product->depth / LANES * block / block_count(product)) * LANES;
}

/* A list is where the terms of each block's columns start, one more such word, and the terms. */
static size_t start_count(const Product* product) {
  return block_count(product) * product->columns + 1;
}

/* Row 0 has the biases. */
static const float* packed_at(const Product* product, size_t row, size_t column) {
  const size_t lane = column % WIDE_PANEL;
  return product->packed + (column - lane) * (product->depth + 1) + row * WIDE_PANEL + lane;
}

/* Counts in every `step`th row of the panels. */
static size_t count_nonzero(const Product* product, size_t step) {
  const size_t floats = (size_t)packed_floats(product->depth, product->columns, false);
  size_t count = 0;
  for (size_t at = 0; at < floats; at += step * WIDE_PANEL) {
    UNROLL
    for (size_t i = 0; i < WIDE_PANEL; i += LANES) {
      const v128_t values = wasm_v128_load(product->packed + at + i);
      count += __builtin_popcount(wasm_i32x4_bitmask(wasm_f32x4_ne(values, wasm_f32x4_splat(0))));
    }
  }
  return count;
}

size_t pruned_cost(const Product* product) {
  enum { SAMPLED_ROWS = 509 };
  const size_t depth = product->depth, columns = product->columns;
  if (depth % LANES != 0 || columns < WIDE_PANEL) return 100;
  const uint64_t floats = packed_floats(depth, columns, false);
  const size_t step = (size_t)(floats / WIDE_PANEL / SAMPLED_ROWS) | 1;
  const size_t kept = (size_t)((uint64_t)100 * step * count_nonzero(product, step) / floats);
  /* Measured. The last two terms are the transposes. */
  return 14 + kept * 4 / 3 + 600 / columns + 500 / min_size(depth, BLOCK_DEPTH);
}

uint64_t weight_list_floats(const Product* product) {
  const uint64_t terms = (uint64_t)count_nonzero(product, 1) + 1;
  return start_count(product) + terms * sizeof(Term) / sizeof(float);
}

void list_weights(const Product* product, float* list) {
  uint32_t* starts = (uint32_t*)list;
  Term* terms = (Term*)(starts + start_count(product));
  uint32_t count = 0;
  for (size_t block = 0; block < block_count(product); block++) {
    const size_t first = block_start(product, block);
    const size_t depth = block_start(product, block + 1) - first;
    for (size_t column = 0; column < product->columns; column++) {
      *starts++ = count;
      const float* weights = packed_at(product, 1 + first, column);
      for (size_t row = 0; row < depth; row++) {
        /* A branch would be mispredicted. The list has room for one term too many. */
        terms[count] = (Term){row * MOST_ROWS * sizeof(float), weights[row * WIDE_PANEL]};
        count += terms[count].weight != 0;
      }
    }
  }
  *starts = count;
}

typedef struct {
  _Alignas(CACHE_LINE) float inputs[BLOCK_DEPTH][MOST_ROWS];
  float sums[WIDE_PANEL][MOST_ROWS];
  const Term* terms;
  size_t rows;
  Stride out_stride;
  float low, high;
} Block;

/* Returns whether all was finite. The last row also fills the lanes after it. */
__attribute__((noinline)) static bool take_inputs(Block* block, size_t vectors, const float* left,
                                                  size_t stride, size_t depth) {
  const v128_t zeros = wasm_f32x4_splat(0);
  v128_t spoiled = zeros;
  for (size_t row = 0; row < vectors * LANES; row += LANES) {
    const float* from[LANES];
    UNROLL
    for (size_t i = 0; i < LANES; i++) from[i] = left + min_size(row + i, block->rows - 1) * stride;
    float* to = &block->inputs[0][row];
    NO_UNROLL
    for (size_t at = 0; at < depth; at += LANES, to += LANES * MOST_ROWS) {
      v128_t square[LANES];
      UNROLL
      for (size_t i = 0; i < LANES; i++) square[i] = wasm_v128_load(from[i] + at);
      const v128_t sum = wasm_f32x4_add(wasm_f32x4_add(square[0], square[1]),
                                        wasm_f32x4_add(square[2], square[3]));
      spoiled = simd_madd(sum, zeros, spoiled);
      simd_transpose(square);
      to = in_register(to);
      UNROLL
      for (size_t i = 0; i < LANES; i++) wasm_v128_store(to + i * MOST_ROWS, square[i]);
    }
  }
  return wasm_i32x4_all_true(wasm_f32x4_eq(spoiled, zeros));
}

ALWAYS_INLINE void sum_panel(Block* block, size_t vectors, const uint32_t* starts) {
  const Term* term = block->terms + starts[0];
  NO_UNROLL
  for (size_t column = 0; column < WIDE_PANEL; column++) {
    v128_t sums[MOST_VECTORS];
    UNROLL
    for (size_t i = 0; i < vectors; i++) sums[i] = wasm_f32x4_splat(0);
    NO_UNROLL
    for (const Term* end = block->terms + starts[column + 1]; term != end; term++) {
      const v128_t weight = wasm_v128_load32_splat(&term->weight);
      const float* inputs = in_register(advance(block->inputs[0], (Stride){term->input_offset}));
      UNROLL
      for (size_t i = 0; i < vectors; i++) {
        sums[i] = in_order(simd_madd(wasm_v128_load(inputs + i * LANES), weight, sums[i]));
      }
    }
    float* to = in_register(block->sums[column]);
    UNROLL
    for (size_t i = 0; i < vectors; i++) wasm_v128_store(to + i * LANES, sums[i]);
  }
}

#define KERNEL(vectors)                                                \
  static void pruned_##vectors(Block* block, const uint32_t* starts) { \
    sum_panel(block, vectors, starts);                                 \
  }
#define NAME(vectors) pruned_##vectors,
#define EACH_LENGTH(X) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13)

EACH_LENGTH(KERNEL)

static void (*const kernels[])(Block*, const uint32_t*) = {EACH_LENGTH(NAME)};

/* What a panel's sums are added to: the biases, or the output so far. */
typedef struct {
  const float* row;
  Stride stride;
} Addend;

/* Stores four columns of up to four rows. */
ALWAYS_INLINE void store_square(const float* sums, size_t rows, Addend addend, v128_t low,
                                v128_t high, float* out, Stride out_stride) {
  v128_t square[LANES];
  UNROLL
  for (size_t i = 0; i < LANES; i++) square[i] = wasm_v128_load(sums + i * MOST_ROWS);
  simd_transpose(square);
  UNROLL
  for (size_t i = 0; i < LANES; i++) {
    if (i >= rows) continue;
    const v128_t sum = wasm_f32x4_add(square[i], wasm_v128_load(addend.row));
    wasm_v128_store(out, simd_clamp(sum, low, high));
    addend.row = advance(addend.row, addend.stride);
    out = advance(out, out_stride);
  }
}

__attribute__((noinline)) static void store_panel(const Block* block, const float* biases,
                                                  float* out) {
  const Stride stride = block->out_stride;
  const v128_t low = wasm_v128_load32_splat(&block->low);
  const v128_t high = wasm_v128_load32_splat(&block->high);
  const float* sums = block->sums[0];
  Addend addend = biases != NULL ? (Addend){biases, {0}} : (Addend){out, stride};
  size_t rows = block->rows;
  NO_UNROLL
  for (; rows >= LANES; rows -= LANES, sums += LANES) {
    sums = in_register(sums);
    UNROLL
    for (size_t at = 0; at < WIDE_PANEL; at += LANES) {
      const Addend part = {addend.row + at, addend.stride};
      store_square(sums + at * MOST_ROWS, LANES, part, low, high, out + at, stride);
    }
    addend.row = advance(addend.row, (Stride){LANES * addend.stride.bytes});
    out = advance(out, (Stride){LANES * stride.bytes});
  }
  for (size_t at = 0; rows != 0 && at < WIDE_PANEL; at += LANES, addend.row += LANES) {
    store_square(sums + at * MOST_ROWS, rows, addend, low, high, out + at, stride);
  }
}

static bool multiply_rows(const Product* product, Tile tile, const float* left, size_t left_stride,
                          float* out, Block* block) {
  const size_t vectors = max_size(divide_up(block->rows, LANES), FEWEST_VECTORS);
  const size_t end = tile.first_column + tile.columns;
  for (size_t index = 0; index < block_count(product); index++) {
    const size_t first = block_start(product, index), next = block_start(product, index + 1);
    if (!take_inputs(block, vectors, left + first, left_stride, next - first)) return false;
    block->low = next == product->depth ? product->low : -INFINITY;
    block->high = next == product->depth ? product->high : INFINITY;
    const uint32_t* starts = (const uint32_t*)product->weight_list + index * product->columns;
    for (size_t column = tile.first_column; column < end; column += WIDE_PANEL) {
      kernels[vectors - FEWEST_VECTORS](block, starts + column);
      store_panel(block, first == 0 ? packed_at(product, 0, column) : NULL, out + column);
    }
  }
  return true;
}

size_t multiply_pruned(const Product* product, Tile tile, const float* left, size_t left_stride,
                       float* out, size_t out_stride) {
  if (tile.rows < FEWEST_VECTORS * LANES) return 0;
  tile.columns -= tile.columns % WIDE_PANEL;
  Block block;
  block.terms = (const Term*)(product->weight_list + start_count(product));
  block.out_stride = stride_of(out_stride);
  const size_t most = large_tiles ? MOST_VECTORS : MOST_VECTORS_OF_SMALL_TILE;
  for (size_t row = 0; row < tile.rows; row += block.rows) {
    const size_t rest = tile.rows - row;
    block.rows = min_size(round_up(divide_up(rest, divide_up(rest, most * LANES)), LANES), rest);
    if (!multiply_rows(product, tile, left + row * left_stride, left_stride, out + row * out_stride,
                       &block)) {
      return 0;
    }
  }
  return tile.columns;
}
