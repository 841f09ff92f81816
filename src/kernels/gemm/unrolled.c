#include "kernels/gemm/unrolled.h"

#include "kernels/gemm/tiles.h"
#include "kernels/gemm/xnnpack.h"
#include "kernels/width.h"

/* The vectors in a row of a tile. */
enum { VECTORS = NR / LANES, WIDE_VECTORS = WIDE_NR / LANES };

enum { ROW_PANELS = 4, ROW_COLUMNS = ROW_PANELS * NR };

typedef struct {
  const float* packed;
  size_t first_column, columns;
  Stride out_stride;
  size_t run_length;
  Stride left_stride; /* Of a direct GEMM. */
  size_t runs;        /* Of an indirect one. */
  ChannelOps ops;
  ResidualOps residual_ops; /* Its residual points at column 0 of the group's first row. */
  Stride residual_stride;
  Stride panel_stride;
  const float* ahead; /* The next weights to prefetch, which each turn moves on by a step. */
  Stride ahead_step;
  /* Memory delivers several streams faster than one, so a turn touches one place for each vector of
   * a row, this far apart. */
  Stride ahead_apart;
} Panels;

/* What a kernel does besides its sums. Each includes the one before. */
typedef enum { PLAIN, WITH_RESIDUAL, PREFETCHING } Variant;

/* What a group of rows keeps in registers while it goes down one panel, or two. */
typedef struct {
  const float* rows[MR];
  const float *weights[WIDE_NR / NR], *ahead;
  v128_t sums[MR * WIDE_VECTORS]; /* Row by row. */
} Registers;

ALWAYS_INLINE size_t panels_in(size_t vectors) {
  return divide_up(vectors, VECTORS);
}

ALWAYS_INLINE void advance_weights(Registers* held, size_t vectors, size_t terms) {
  UNROLL
  for (size_t i = 0; i < panels_in(vectors); i++) {
    held->weights[i] += terms * NR;
    if (vectors > VECTORS) held->weights[i] = in_register(held->weights[i]);
  }
}

/* The last of the panels before has ended where these start. */
ALWAYS_INLINE void start_panel(Registers* held, size_t height, size_t vectors,
                               const Panels* panels) {
  if (vectors > VECTORS) {
    held->weights[0] = held->weights[1];
    held->weights[1] = advance(held->weights[0], panels->panel_stride);
  }
  UNROLL
  for (size_t i = 0; i < height * vectors; i++) held->sums[i] = wasm_v128_load(held->weights[0]);
  advance_weights(held, vectors, 1);
}

ALWAYS_INLINE void add_terms(Registers* held, size_t height, size_t vectors, size_t terms) {
  UNROLL
  for (size_t term = 0; term < terms; term++) {
    v128_t weights[WIDE_VECTORS];
    UNROLL
    for (size_t v = 0; v < vectors; v++) {
      weights[v] = wasm_v128_load(held->weights[v / VECTORS] + term * NR + v % VECTORS * LANES);
    }
    UNROLL
    for (size_t row = 0; row < height; row++) {
      const v128_t value = wasm_v128_load32_splat(held->rows[row] + term);
      v128_t* sums = held->sums + row * vectors;
      UNROLL
      for (size_t v = 0; v < vectors; v++)
        sums[v] = in_order(simd_madd(value, weights[v], sums[v]));
    }
  }
  advance_weights(held, vectors, terms);
  UNROLL
  for (size_t row = 0; row < height; row++) held->rows[row] += terms;
}

ALWAYS_INLINE void add_run(Registers* held, size_t height, size_t vectors, Variant variant,
                           const Panels* panels) {
  const float* last_turn = held->weights[0] + (panels->run_length & -UNROLLED_TERMS) * NR;
  NO_UNROLL
  do {
    /* WebAssembly has no prefetch instruction, but a load whose value nobody waits for serves. */
    if (variant == PREFETCHING) {
      const float* ahead = held->ahead;
      UNROLL
      for (size_t i = 0; i < vectors; i++, ahead = advance(ahead, panels->ahead_apart)) {
        (void)*(const volatile char*)ahead;
      }
      held->ahead = advance(held->ahead, panels->ahead_step);
    }
    add_terms(held, height, vectors, UNROLLED_TERMS);
  } while (held->weights[0] != last_turn);
  NO_UNROLL
  for (size_t rest = panels->run_length % UNROLLED_TERMS; rest != 0; rest--) {
    add_terms(held, height, vectors, 1);
  }
}

ALWAYS_INLINE void apply_residual_ops(v128_t* sums, size_t height, size_t vectors,
                                      const Panels* panels, size_t column) {
  const ResidualOps* ops = &panels->residual_ops;
  if (ops->residual != NULL) {
    const Stride stride = panels->residual_stride;
    const float* from = ops->residual + column;
    UNROLL
    for (size_t i = 0; i < height * vectors; i += vectors, from = advance(from, stride)) {
      UNROLL
      for (size_t v = 0; v < vectors; v++) {
        sums[i + v] = in_order(wasm_f32x4_add(sums[i + v], wasm_v128_load(from + v * LANES)));
      }
    }
  }
  if (ops->clamps) clamp_sums(sums, height * vectors, &ops->low, &ops->high);
  if (ops->slopes == NULL) return;
  UNROLL
  for (size_t v = 0; v < vectors; v++) {
    const v128_t slopes = wasm_v128_load(ops->slopes + column + v * LANES);
    UNROLL
    for (size_t i = v; i < height * vectors; i += vectors) {
      sums[i] = in_order(simd_prelu(sums[i], slopes));
    }
  }
}

/* For a last panel that has too few columns to fill it. XNNPACK's loop takes longer for 20
 * columns than for 24. */
ALWAYS_INLINE void store_partial_panel(Registers* held, size_t vectors, const Panels* panels,
                                       float* out) {
  apply_channel_ops(&panels->ops, panels->first_column, held->sums, MR * vectors, vectors);
  const Stride out_stride = panels->out_stride;
  const size_t last = vectors - 1, lanes = panels->columns - last * LANES;
  UNROLL
  for (size_t row = 0; row < MR; row++, out = advance(out, out_stride)) {
    if (last != 0) wasm_v128_store(out, held->sums[row * vectors]);
    simd_store_some(out + last * LANES, held->sums[row * vectors + last], lanes);
  }
}

/* `end` is where the block ends in the row of `out`. That tells the column, and saves a register.
 */
ALWAYS_INLINE void store_panel(Registers* held, size_t height, size_t vectors, Variant variant,
                               const Panels* panels, float* out, const float* end) {
  const size_t column = panels->first_column + panels->columns - (end - out);
  apply_channel_ops(&panels->ops, column, held->sums, height * vectors, vectors);
  if (variant != PLAIN) apply_residual_ops(held->sums, height, vectors, panels, column);
  const Stride out_stride = panels->out_stride;
  UNROLL
  for (size_t row = 0; row < height; row++, out = advance(out, out_stride)) {
    UNROLL
    for (size_t v = 0; v < vectors; v++) {
      wasm_v128_store(out + v * LANES, held->sums[row * vectors + v]);
    }
  }
}

ALWAYS_INLINE void sum_panel(Registers* held, size_t height, size_t vectors, Variant variant,
                             const Panels* panels, const float* left) {
  UNROLL
  for (size_t row = 0; row < height; row++) {
    held->rows[row] = row == 0 ? left : advance(held->rows[row - 1], panels->left_stride);
  }
  start_panel(held, height, vectors, panels);
  add_run(held, height, vectors, variant, panels);
}

ALWAYS_INLINE void multiply_group(Panels* panels, size_t height, size_t vectors, Variant variant,
                                  const float* left, float* out) {
  Registers held;
  held.weights[panels_in(vectors) - 1] = panels->packed;
  held.ahead = panels->ahead;
  NO_UNROLL
  for (const float* end = out + panels->columns; out != end; out += vectors * LANES) {
    sum_panel(&held, height, vectors, variant, panels, left);
    store_panel(&held, height, vectors, variant, panels, out, end);
  }
  if (variant == PREFETCHING) panels->ahead = held.ahead;
}

ALWAYS_INLINE float* advance_rows(const float* at, size_t rows, Stride stride) {
  return advance(at, (Stride){rows * stride.bytes});
}

ALWAYS_INLINE void multiply_groups(Panels* panels, size_t groups, size_t height, size_t vectors,
                                   Variant variant, const float* left, float* out) {
  NO_UNROLL
  do {
    multiply_group(panels, height, vectors, variant, left, out);
    left = advance_rows(left, height, panels->left_stride);
    out = advance_rows(out, height, panels->out_stride);
    const float** residual = &panels->residual_ops.residual;
    if (variant != PLAIN && *residual != NULL) {
      *residual = advance_rows(*residual, height, panels->residual_stride);
    }
  } while (--groups != 0);
}

typedef void GroupKernel(Panels* panels, size_t groups, const float* left, float* out);

#define KERNEL(name, height, vectors, variant)                                                 \
  static void name(Panels* panels, size_t groups, const float* left, float* out) {             \
    multiply_groups(panels, (height) == MR ? groups : 1, height, vectors, variant, left, out); \
  }

KERNEL(unrolled_plain, MR, VECTORS, PLAIN)
KERNEL(unrolled_with_residual, MR, VECTORS, WITH_RESIDUAL)
KERNEL(unrolled_prefetching, MR, VECTORS, PREFETCHING)
KERNEL(wide_with_residual, MR, WIDE_VECTORS, WITH_RESIDUAL)
KERNEL(wide_prefetching, MR, WIDE_VECTORS, PREFETCHING)

/* Kernels are large, so the last rows of a tile have one that can do all. */
#define SHORT_KERNEL(height) \
  KERNEL(unrolled_##height, height, VECTORS, (height)*2 > MR ? PREFETCHING : WITH_RESIDUAL)
#define SHORT_NAME(height) unrolled_##height,

EACH_HEIGHT(SHORT_KERNEL)
KERNEL(wide_one_row_less, MR - 1, WIDE_VECTORS, PREFETCHING)

static GroupKernel* kernel_for(size_t height, Variant variant, bool wide) {
  static GroupKernel* const narrow[] = {unrolled_plain, unrolled_with_residual,
                                        unrolled_prefetching};
  static GroupKernel* const shorter[] = {EACH_HEIGHT(SHORT_NAME)};
  if (HAS_WIDE_LOOPS && wide && height == MR - 1) return wide_one_row_less;
  if (height != MR) return shorter[height - 1];
  if (HAS_WIDE_LOOPS && wide) return variant == PREFETCHING ? wide_prefetching : wide_with_residual;
  return narrow[variant];
}

#define PARTIAL_KERNEL(name, vectors)                                                          \
  __attribute__((noinline)) static void name(Panels* panels, size_t groups, const float* left, \
                                             float* out) {                                     \
    NO_UNROLL                                                                                  \
    for (; groups != 0; groups--) {                                                            \
      Registers held;                                                                          \
      held.weights[0] = panels->packed;                                                        \
      sum_panel(&held, MR, vectors, PLAIN, panels, left);                                      \
      store_partial_panel(&held, vectors, panels, out);                                        \
      left = advance_rows(left, MR, panels->left_stride);                                      \
      out = advance_rows(out, MR, panels->out_stride);                                         \
    }                                                                                          \
  }

PARTIAL_KERNEL(unrolled_half_panel, 1)
PARTIAL_KERNEL(unrolled_partial_panel, VECTORS)

/* One row has too few sums in a panel to hide their latency, so it goes down several at once. */
__attribute__((noinline)) static void unrolled_row(const Panels* panels, const float* left,
                                                   float* out) {
  const Stride panel_stride = panels->panel_stride;
  const float* packed = panels->packed;
  NO_UNROLL
  for (const float* end = out + panels->columns; out != end; out += ROW_COLUMNS) {
    Registers held[ROW_PANELS];
    UNROLL
    for (size_t i = 0; i < ROW_PANELS; i++, packed = advance(packed, panel_stride)) {
      held[i].weights[0] = packed;
      start_panel(&held[i], 1, VECTORS, panels);
    }
    NO_UNROLL
    for (const float* at = left; at != left + panels->run_length; at++) {
      UNROLL
      for (size_t i = 0; i < ROW_PANELS; i++) {
        held[i].rows[0] = at;
        add_terms(&held[i], 1, VECTORS, 1);
      }
    }
    UNROLL
    for (size_t i = 0; i < ROW_PANELS; i++) {
      store_panel(&held[i], 1, VECTORS, PLAIN, panels, out + i * NR, end);
    }
  }
}

/* True for most runs of a widely dilated window, and for a third of those on the top row. */
ALWAYS_INLINE bool is_all_padding(const RowGroup* left, const float** pointers, size_t height) {
  UNROLL
  for (size_t row = 0; row < height; row++) {
    if (pointers[row] != left->zeros) return false;
  }
  return true;
}

ALWAYS_INLINE void multiply_indirect(const Panels* panels, size_t height, size_t vectors,
                                     const RowGroup* left, float* out) {
  Registers held;
  held.weights[panels_in(vectors) - 1] = panels->packed;
  NO_UNROLL
  for (const float* end = out + panels->columns; out != end; out += vectors * LANES) {
    start_panel(&held, height, vectors, panels);
    const float** pointers = left->pointers;
    const float** last = pointers + panels->runs * MR;
    NO_UNROLL
    do {
      if (is_all_padding(left, pointers, height)) {
        advance_weights(&held, vectors, panels->run_length);
        continue;
      }
      UNROLL
      for (size_t row = 0; row < height; row++) {
        held.rows[row] = in_register((const float*)((uintptr_t)pointers[row] + left->offset));
      }
      add_run(&held, height, vectors, PLAIN, panels);
    } while ((pointers += MR) != last);
    store_panel(&held, height, vectors, PLAIN, panels, out, end);
  }
}

typedef void IndirectKernel(const Panels* panels, const RowGroup* left, float* out);

/* V8 optimises a function only between calls, so each group has a call of its own. */
#define INDIRECT_KERNEL(height)                                                           \
  static void indirect_##height(const Panels* panels, const RowGroup* left, float* out) { \
    multiply_indirect(panels, height, VECTORS, left, out);                                \
  }
#define INDIRECT_NAME(height) indirect_##height,

EACH_HEIGHT(INDIRECT_KERNEL)

static IndirectKernel* const indirect_kernels[] = {EACH_HEIGHT(INDIRECT_NAME)};

static void wide_indirect(const Panels* panels, const RowGroup* left, float* out) {
  multiply_indirect(panels, MR, WIDE_VECTORS, left, out);
}

/* Whether a block, which is then a whole number of wide tiles, takes the wide kernels. */
static bool is_wide(const Gemm* gemm, Tile block) {
  return HAS_WIDE_LOOPS && gemm->kernel->nr == WIDE_NR && block.columns % WIDE_NR == 0;
}

static Panels panels_of(const Gemm* gemm, const ChannelOps* ops, Tile block, size_t runs,
                        size_t out_stride) {
  return (Panels){
      .packed = panel_at(gemm->weights, block.first_column),
      .first_column = block.first_column,
      .columns = block.columns,
      .out_stride = stride_of(out_stride),
      .run_length = gemm->weights.depth / runs,
      .runs = runs,
      .ops = *ops,
      .ahead = gemm->weights.values,
      .panel_stride = stride_of(panel_floats(gemm->weights)),
  };
}

/* The block is whole panels, or less than one. `residual_ops` needs whole ones, or is NULL. The
 * weights of the `next_columns` after the block, which must be no wider, are prefetched. */
static void multiply_block(const Gemm* gemm, const ChannelOps* ops, const ResidualOps* residual_ops,
                           Tile block, size_t next_columns, GemmRows rows) {
  if (residual_ops == NULL && block.rows == 1 && block.columns >= ROW_COLUMNS) {
    Panels first = panels_of(gemm, ops, block, 1, rows.out_stride);
    first.columns -= first.columns % ROW_COLUMNS;
    unrolled_row(&first, rows.left, rows.out + block.first_column);
    block.first_column += first.columns;
    block.columns -= first.columns;
    if (block.columns == 0) return;
  }
  Panels panels = panels_of(gemm, ops, block, 1, rows.out_stride);
  panels.left_stride = stride_of(rows.left_stride);
  float* out = rows.out + block.first_column;
  if (block.columns < NR) {
    GroupKernel* kernel = block.columns <= LANES ? unrolled_half_panel : unrolled_partial_panel;
    kernel(&panels, block.rows / MR, rows.left, out);
    xnnpack_block(gemm, ops, block, block.rows - block.rows % MR, rows);
    return;
  }
  if (residual_ops != NULL) {
    panels.residual_ops = *residual_ops;
    panels.residual_stride = stride_of(gemm->weights.columns);
    const float** residual = &panels.residual_ops.residual;
    if (*residual != NULL) *residual += block.first_row * gemm->weights.columns;
  }
  Variant variant = residual_ops != NULL ? WITH_RESIDUAL : PLAIN;
  if (next_columns != 0) {
    /* The turns of all the groups together pass once over the next block. */
    const size_t turn_bytes = sizeof(float) * UNROLLED_TERMS * NR;
    variant = PREFETCHING;
    panels.ahead = panel_at(gemm->weights, block.first_column + block.columns);
    panels.ahead_step.bytes =
        turn_bytes / VECTORS * next_columns / block.columns / divide_up(block.rows, MR);
    const size_t streams = is_wide(gemm, block) ? WIDE_VECTORS : VECTORS;
    panels.ahead_apart = stride_of(next_columns * gemm->weights.depth / streams);
  }
  for (size_t row = 0; row < block.rows;) {
    const size_t height = next_height(block.rows - row, MR);
    const size_t groups = height == MR ? full_tiles(block.rows - row, MR) : 1;
    kernel_for(height, variant, is_wide(gemm, block))(
        &panels, groups, rows.left + row * rows.left_stride, out + row * rows.out_stride);
    row += groups * height;
  }
}

/* The first columns whose weights fit the cache together. What fills no tile goes alone. */
static Tile first_block(const Gemm* gemm, Tile tile) {
  tile = first_columns(tile, gemm->block_columns);
  const size_t grain = tile.columns >= gemm->kernel->nr ? gemm->kernel->nr : NR;
  if (tile.columns > grain) tile.columns -= tile.columns % grain;
  return tile;
}

void multiply_unrolled(const Gemm* gemm, const Epilogue* epilogue, Tile tile, GemmRows rows) {
  if (gemm->weights.depth < UNROLLED_TERMS) {
    multiply_by_xnnpack(gemm, epilogue, tile, rows);
    return;
  }
  const UnrolledOptions* options = &gemm->unrolled;
  const ResidualOps* residual_ops = options->residual_in_registers ? &epilogue->residual_ops : NULL;
  const bool prefetches = options->prefetches && tile.rows > MR;
  for (Tile rest = tile; rest.columns != 0;) {
    Tile block = first_block(gemm, rest);
    /* Nothing prefetches the first block, so blocks are narrow where the rows stay in cache. */
    if (prefetches && tile.rows <= options->cached_rows) block = first_columns(block, COLUMN_GRAIN);
    rest = after_columns(rest, block.columns);
    const size_t next_columns = prefetches ? min_size(rest.columns, block.columns) : 0;
    multiply_block(gemm, &epilogue->channel_ops, residual_ops, block, next_columns, rows);
  }
  if (residual_ops == NULL) epilogue_run_program(epilogue, tile, rows.out, rows.out_stride);
}

void multiply_indirect_unrolled(const Gemm* gemm, const Epilogue* epilogue, Tile tile,
                                IndirectRows rows) {
  const ChannelOps* ops = &epilogue->channel_ops;
  for (Tile rest = tile, block; rest.columns != 0; rest = after_columns(rest, block.columns)) {
    block = first_block(gemm, rest);
    const Panels panels = panels_of(gemm, ops, block, rows.runs, rows.out_stride);
    if (block.columns < NR || panels.run_length < UNROLLED_TERMS) {
      xnnpack_indirect_block(gemm, ops, block, rows);
      continue;
    }
    for (size_t row = 0; row < block.rows; row += MR) {
      const size_t height = min_size(MR, block.rows - row);
      IndirectKernel* kernel =
          height == MR && is_wide(gemm, block) ? wide_indirect : indirect_kernels[height - 1];
      kernel(&panels, &rows.groups[row / MR],
             rows.out + row * rows.out_stride + block.first_column);
    }
  }
  epilogue_run_program(epilogue, tile, rows.out, rows.out_stride);
}

UnrolledOptions choose_unrolled_options(StepBuilder* step, const Gemm* gemm,
                                        const EpiloguePlan* epilogue) {
  if (gemm->kernel->multiply != multiply_unrolled) return (UnrolledOptions){0};
  const PackedWeights weights = gemm->weights;
  UnrolledOptions options = {.cached_rows = step->engine->l2_bytes / sizeof(float) / weights.depth};
  /* With few channels, a second pass over the tile costs up to a fifth of the GEMM. */
  options.residual_in_registers = (epilogue->residual.slot || epilogue->slopes.slot) &&
                                  weights.columns % NR == 0 &&
                                  take_option(step, "residual_in_registers", true);
  /* The first rows of a tile would wait for weights that outgrow the cache, and the others would
   * leave the memory idle. With 16 rows that is a seventh of the time. */
  options.prefetches = take_option(step, "prefetch", weights.columns > gemm->block_columns);
  return options;
}
