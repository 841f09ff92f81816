#include "kernels/gemm/skip_zeros.h"

#include "base/memory.h"
#include "kernels/gemm/term_list.h"
#include "kernels/gemm/xnnpack.h"
#include "kernels/width.h"

enum {
  PAIR = 2,
  PANEL_VECTORS = NR / LANES,
  /* A pair of rows keeps as many sums in registers as a dense tile does. */
  MOST_PANELS = MR / PAIR,
  MOST_WIDE_PANELS = PAIRED * MOST_PANELS,
  FEWEST_PANELS = 2,
  MOST_PAIRS = LONG_TILE_ROWS / PAIR,
  /* The weights of a block stay in the first-level cache while all pairs pass. */
  BLOCK_DEPTH = MOST_LISTED_TERMS / MOST_PAIRS,
  MOST_OVERHEAD_PERCENT = 35,
  FEWEST_ROWS = 8,
};

_Static_assert(LISTED_ROW_FLOATS >= MOST_PANELS * NR, "a row must hold its panels");

/* One block of depth, for all rows of a tile. */
typedef struct {
  /* A few panels side by side, so that one address serves a term. Row 0 starts the sums. */
  _Alignas(CACHE_LINE) float joined[(1 + BLOCK_DEPTH) * PAIRED * LISTED_ROW_FLOATS];
  TermList terms;
  size_t starts[MOST_PAIRS + 1]; /* Of each pair's terms. */
  size_t rows, depth, width;
  Stride panel_stride;
  size_t out_stride;
  bool is_first;         /* If not, the output has the sums so far. */
  const ChannelOps* ops; /* NULL before the last block. */
  size_t column;         /* Of the first panel. */
} Block;

/* An odd last row is paired with itself. */
static size_t partner_of(const Block* block, size_t row) {
  return min_size(row + 1, block->rows - 1);
}

ALWAYS_INLINE void join_panels(Block* block, size_t panels, const float* packed) {
  const Stride panel_stride = block->panel_stride;
  const float* end = packed + (1 + block->depth) * NR;
  const Stride row_stride = stride_of(block->width * LISTED_ROW_FLOATS);
  NO_UNROLL
  for (float* to = block->joined; packed != end; packed += NR, to = advance(to, row_stride)) {
    const float* from = packed;
    to = in_register(to);
    UNROLL
    for (size_t i = 0; i < panels; i++, from = advance(from, panel_stride)) {
      const v128_t first = wasm_v128_load(from), second = wasm_v128_load(from + LANES);
      wasm_v128_store(to + i * NR, first);
      wasm_v128_store(to + i * NR + LANES, second);
    }
  }
}

ALWAYS_INLINE void add_terms(const Block* block, size_t pair, size_t vectors, size_t turn,
                             v128_t* sums) {
  const TermList* terms = &block->terms;
  const float* const* weights = terms->weights + block->starts[pair];
  const float* const* end = terms->weights + block->starts[pair + 1];
  const float* first = in_register(terms->first + block->starts[pair]);
  const float* second = in_register(terms->second + block->starts[pair]);
  NO_UNROLL
  for (; weights != end; weights += turn, first += turn, second += turn) {
    UNROLL
    for (size_t term = 0; term < turn; term++) {
      const v128_t a = wasm_v128_load32_splat(first + term);
      const v128_t b = wasm_v128_load32_splat(second + term);
      const float* row = weights[term];
      UNROLL
      for (size_t i = 0; i < vectors; i++) {
        const v128_t weight = wasm_v128_load(row + i * LANES);
        sums[i] = in_order(simd_madd(a, weight, sums[i]));
        sums[vectors + i] = in_order(simd_madd(b, weight, sums[vectors + i]));
      }
    }
  }
}

ALWAYS_INLINE void start_row(const Block* block, size_t vectors, const float* out, v128_t* sums) {
  const float* from = block->is_first ? block->joined : out;
  UNROLL
  for (size_t i = 0; i < vectors; i++) sums[i] = wasm_v128_load(from + i * LANES);
}

ALWAYS_INLINE void store_row(size_t vectors, const v128_t* sums, float* out) {
  UNROLL
  for (size_t i = 0; i < vectors; i++) wasm_v128_store(out + i * LANES, sums[i]);
}

/* `packed` points one row before the block's first, in the first of the panels. */
ALWAYS_INLINE void multiply_panels(Block* block, size_t panels, size_t turn, const float* packed,
                                   float* out) {
  const size_t vectors = panels * PANEL_VECTORS;
  join_panels(block, panels, packed);
  NO_UNROLL
  for (size_t row = 0; row < block->rows; row += PAIR) {
    float* first = out + row * block->out_stride;
    float* second = out + partner_of(block, row) * block->out_stride;
    v128_t sums[PAIR * MOST_WIDE_PANELS * PANEL_VECTORS];
    start_row(block, vectors, first, sums);
    start_row(block, vectors, second, sums + vectors);
    add_terms(block, row / PAIR, vectors, turn, sums);
    if (block->ops != NULL) {
      apply_channel_ops(block->ops, block->column, sums, PAIR * vectors, vectors);
    }
    store_row(vectors, sums, first);
    store_row(vectors, sums + vectors, second);
  }
}

#define KERNEL(name, panels, turn)                                                            \
  __attribute__((noinline)) static void name(Block* block, const float* packed, float* out) { \
    multiply_panels(block, panels, turn, packed, out);                                        \
  }

KERNEL(skipping_wide, MOST_WIDE_PANELS, LANES)
KERNEL(skipping_short_wide, 2 * FEWEST_PANELS, LANES)
KERNEL(skipping_long, MOST_PANELS, LANES)
KERNEL(skipping_short, FEWEST_PANELS, LANES)
KERNEL(skipping_small_tile, FEWEST_PANELS, 1)

/* What the method adds to the terms that it keeps, in percent of the dense GEMM. The figures are
 * the measured cost of each part, in multiply-adds. */
static size_t overhead(size_t rows, size_t depth, size_t columns, size_t width) {
  enum { LISTING_A_TERM = 5, JOINING_A_WEIGHT = 2, RELOADING_A_SUM = 4 };
  return 100 * width * LISTING_A_TERM / columns + 100 * JOINING_A_WEIGHT / rows +
         100 * RELOADING_A_SUM / min_size(depth, BLOCK_DEPTH);
}

bool can_skip_zeros(size_t depth, size_t columns) {
  if (depth == 0 || columns / NR < FEWEST_PANELS) return false;
  return overhead(LONG_TILE_ROWS, depth, columns, SINGLE) < MOST_OVERHEAD_PERCENT;
}

/* Judges by two pairs, a quarter and three quarters down the tile. */
static bool has_enough_zeros(Block* block, const Gemm* gemm, Tile tile, const float* left,
                             size_t stride) {
  const size_t depth = min_size(gemm->weights.depth, MOST_LISTED_TERMS);
  size_t kept = 0;
  for (size_t quarters = 1; quarters <= 3; quarters += 2) {
    const float* first = left + tile.rows * quarters / 4 * stride;
    kept += list_terms(&block->terms, 0, first, first + stride, depth, NULL, SINGLE);
  }
  return 100 * kept / (2 * depth) + overhead(tile.rows, depth, tile.columns, block->width) <
         gemm->sparsity.percent;
}

static void list_block(Block* block, const float* left, size_t stride) {
  block->starts[0] = 0;
  for (size_t row = 0, pair = 0; row < block->rows; row += PAIR, pair++) {
    block->starts[pair + 1] =
        list_terms(&block->terms, block->starts[pair], left + row * stride,
                   left + partner_of(block, row) * stride, block->depth,
                   block->joined + block->width * LISTED_ROW_FLOATS, block->width);
  }
}

/* As many as a kernel takes, and so that no single one is left over. */
static size_t next_panels(const Gemm* gemm, size_t width, size_t left) {
  if (!gemm->large_tiles || left < MOST_PANELS) return FEWEST_PANELS;
  if (width == PAIRED && left >= 2 * FEWEST_PANELS && left != 2 * FEWEST_PANELS + 1) {
    const bool leaves_enough = left == MOST_WIDE_PANELS || left > MOST_WIDE_PANELS + FEWEST_PANELS;
    return leaves_enough ? MOST_WIDE_PANELS : 2 * FEWEST_PANELS;
  }
  return left == 2 * FEWEST_PANELS ? FEWEST_PANELS : MOST_PANELS;
}

typedef void Kernel(Block* block, const float* packed, float* out);

static Kernel* kernel_for(const Gemm* gemm, size_t panels) {
  if (panels == FEWEST_PANELS) return gemm->large_tiles ? skipping_short : skipping_small_tile;
  if (!HAS_WIDE_LOOPS || panels == MOST_PANELS) return skipping_long;
  return panels == MOST_WIDE_PANELS ? skipping_wide : skipping_short_wide;
}

/* Computes all panels of the tile, or all but one that is left over, and returns their columns. */
static size_t multiply_block(Block* block, const Gemm* gemm, Tile tile, size_t first_term,
                             float* out) {
  block->column = tile.first_column;
  for (size_t left = tile.columns / NR; left >= FEWEST_PANELS;) {
    const size_t panels = next_panels(gemm, block->width, left);
    kernel_for(gemm, panels)(block, packed_at(gemm->weights, first_term, block->column) - NR,
                             out + block->column);
    left -= panels;
    block->column += panels * NR;
  }
  return block->column - tile.first_column;
}

size_t multiply_skipping_zeros(const Gemm* gemm, const ChannelOps* ops, Tile tile, GemmRows rows) {
  const size_t depth = gemm->weights.depth;
  if (tile.rows < FEWEST_ROWS || !can_skip_zeros(depth, tile.columns)) return 0;
  Block block;
  block.width = gemm->kernel->nr / NR;
  if (!has_enough_zeros(&block, gemm, tile, rows.left, rows.left_stride)) return 0;
  block.rows = tile.rows;
  block.panel_stride = stride_of(panel_floats(gemm->weights));
  block.out_stride = rows.out_stride;
  size_t columns = 0;
  for (size_t first = 0; first < depth; first += block.depth) {
    block.depth = even_piece(depth - first, BLOCK_DEPTH);
    block.is_first = first == 0;
    block.ops = first + block.depth == depth ? ops : NULL;
    list_block(&block, rows.left + first, rows.left_stride);
    columns = multiply_block(&block, gemm, tile, first, rows.out);
  }
  return columns;
}
