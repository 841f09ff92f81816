#include "kernels/gemm/unrolled.h"

#include "kernels/gemm/tiles.h"
#include "kernels/gemm/xnnpack.h"
#include "kernels/paths.h"
#include "kernels/registers.h"
#include "kernels/simd.h"

enum { VECTORS = NR / LANES, ROW_PANELS = 4, ROW_COLUMNS = ROW_PANELS * NR };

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
} Panels;

/* What a kernel does besides its sums. Each includes the one before. */
typedef enum { PLAIN, WITH_RESIDUAL, PREFETCHING, VARIANTS } Variant;

/* What a group of rows keeps in registers while it goes down one panel. */
typedef struct {
  const float* rows[MR];
  const float *weights, *ahead;
  v128_t sums[MR * VECTORS]; /* Row by row. */
} Registers;

ALWAYS_INLINE void start_panel(Registers* held, size_t height, size_t vectors) {
  UNROLL
  for (size_t i = 0; i < height * vectors; i++) held->sums[i] = wasm_v128_load(held->weights);
  held->weights += NR;
}

ALWAYS_INLINE void add_terms(Registers* held, size_t height, size_t vectors, size_t terms) {
  UNROLL
  for (size_t term = 0; term < terms; term++) {
    const v128_t first = wasm_v128_load(held->weights + term * NR);
    const v128_t second = wasm_v128_load(held->weights + term * NR + LANES);
    UNROLL
    for (size_t row = 0; row < height; row++) {
      const v128_t value = wasm_v128_load32_splat(held->rows[row] + term);
      v128_t* sums = held->sums + row * vectors;
      sums[0] = in_order(simd_madd(value, first, sums[0]));
      if (vectors > 1) sums[1] = in_order(simd_madd(value, second, sums[1]));
    }
  }
  held->weights += terms * NR;
  UNROLL
  for (size_t row = 0; row < height; row++) held->rows[row] += terms;
}

ALWAYS_INLINE void add_run(Registers* held, size_t height, size_t vectors, Variant variant,
                           const Panels* panels) {
  const float* last_turn = held->weights + (panels->run_length & -UNROLLED_TERMS) * NR;
  NO_UNROLL
  do {
    /* WebAssembly has no prefetch instruction, but a load whose value nobody waits for serves. */
    if (variant == PREFETCHING) {
      (void)*(const volatile char*)held->ahead;
      held->ahead = advance(held->ahead, panels->ahead_step);
    }
    add_terms(held, height, vectors, UNROLLED_TERMS);
  } while (held->weights != last_turn);
  NO_UNROLL
  for (size_t rest = panels->run_length % UNROLLED_TERMS; rest != 0; rest--) {
    add_terms(held, height, vectors, 1);
  }
}

ALWAYS_INLINE void apply_residual_ops(v128_t* sums, size_t height, const Panels* panels,
                                      size_t column) {
  const ResidualOps* ops = &panels->residual_ops;
  if (ops->residual != NULL) {
    const Stride stride = panels->residual_stride;
    const float* from = ops->residual + column;
    UNROLL
    for (v128_t* row = sums; row != sums + height * VECTORS; row += VECTORS) {
      row[0] = in_order(wasm_f32x4_add(row[0], wasm_v128_load(from)));
      row[1] = in_order(wasm_f32x4_add(row[1], wasm_v128_load(from + LANES)));
      from = advance(from, stride);
    }
  }
  if (ops->clamps) clamp_sums(sums, height * VECTORS, &ops->low, &ops->high);
  if (ops->slopes == NULL) return;
  UNROLL
  for (size_t v = 0; v < VECTORS; v++) {
    const v128_t slopes = wasm_v128_load(ops->slopes + column + v * LANES);
    UNROLL
    for (size_t i = v; i < height * VECTORS; i += VECTORS) {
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
ALWAYS_INLINE void store_panel(Registers* held, size_t height, bool has_residual_ops,
                               const Panels* panels, float* out, const float* end) {
  const size_t column = panels->first_column + panels->columns - (end - out);
  apply_channel_ops(&panels->ops, column, held->sums, height * VECTORS, VECTORS);
  if (has_residual_ops) apply_residual_ops(held->sums, height, panels, column);
  const Stride out_stride = panels->out_stride;
  UNROLL
  for (size_t row = 0; row < height; row++, out = advance(out, out_stride)) {
    wasm_v128_store(out, held->sums[row * VECTORS]);
    wasm_v128_store(out + LANES, held->sums[row * VECTORS + 1]);
  }
}

ALWAYS_INLINE void sum_panel(Registers* held, size_t height, size_t vectors, Variant variant,
                             const Panels* panels, const float* left) {
  UNROLL
  for (size_t row = 0; row < height; row++) {
    held->rows[row] = row == 0 ? left : advance(held->rows[row - 1], panels->left_stride);
  }
  start_panel(held, height, vectors);
  add_run(held, height, vectors, variant, panels);
}

ALWAYS_INLINE void multiply_group(Panels* panels, size_t height, Variant variant, const float* left,
                                  float* out) {
  Registers held;
  held.weights = panels->packed;
  held.ahead = panels->ahead;
  NO_UNROLL
  for (const float* end = out + panels->columns; out != end; out += NR) {
    sum_panel(&held, height, VECTORS, variant, panels, left);
    store_panel(&held, height, variant != PLAIN, panels, out, end);
  }
  if (variant == PREFETCHING) panels->ahead = held.ahead;
}

ALWAYS_INLINE float* advance_rows(const float* at, size_t rows, Stride stride) {
  return advance(at, (Stride){rows * stride.bytes});
}

ALWAYS_INLINE void multiply_groups(Panels* panels, size_t groups, size_t height, Variant variant,
                                   const float* left, float* out) {
  NO_UNROLL
  do {
    multiply_group(panels, height, variant, left, out);
    left = advance_rows(left, height, panels->left_stride);
    out = advance_rows(out, height, panels->out_stride);
    const float** residual = &panels->residual_ops.residual;
    if (variant != PLAIN && *residual != NULL) {
      *residual = advance_rows(*residual, height, panels->residual_stride);
    }
  } while (--groups != 0);
}

typedef void GroupKernel(Panels* panels, size_t groups, const float* left, float* out);

#define KERNEL(name, height, variant)                                                 \
  static void name(Panels* panels, size_t groups, const float* left, float* out) {    \
    multiply_groups(panels, (height) == MR ? groups : 1, height, variant, left, out); \
  }
#define KERNELS(height)                                          \
  KERNEL(unrolled_##height, height, PLAIN)                       \
  KERNEL(unrolled_with_residual_##height, height, WITH_RESIDUAL) \
  KERNEL(unrolled_prefetching_##height, height, (height)*2 > MR ? PREFETCHING : WITH_RESIDUAL)
#define NAMES(height) \
  {unrolled_##height, unrolled_with_residual_##height, unrolled_prefetching_##height},

EACH_HEIGHT(KERNELS)

static GroupKernel* const kernels[][VARIANTS] = {EACH_HEIGHT(NAMES)};

#define PARTIAL_KERNEL(name, vectors)                                                          \
  __attribute__((noinline)) static void name(Panels* panels, size_t groups, const float* left, \
                                             float* out) {                                     \
    NO_UNROLL                                                                                  \
    for (; groups != 0; groups--) {                                                            \
      Registers held;                                                                          \
      held.weights = panels->packed;                                                           \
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
      held[i].weights = packed;
      start_panel(&held[i], 1, VECTORS);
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
      store_panel(&held[i], 1, false, panels, out + i * NR, end);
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

ALWAYS_INLINE void multiply_indirect(const Panels* panels, size_t height, const RowGroup* left,
                                     float* out) {
  Registers held;
  held.weights = panels->packed;
  NO_UNROLL
  for (const float* end = out + panels->columns; out != end; out += NR) {
    start_panel(&held, height, VECTORS);
    const float** pointers = left->pointers;
    const float** last = pointers + panels->runs * MR;
    NO_UNROLL
    do {
      if (is_all_padding(left, pointers, height)) {
        held.weights += panels->run_length * NR;
        continue;
      }
      UNROLL
      for (size_t row = 0; row < height; row++) {
        held.rows[row] = in_register((const float*)((uintptr_t)pointers[row] + left->offset));
      }
      add_run(&held, height, VECTORS, PLAIN, panels);
    } while ((pointers += MR) != last);
    store_panel(&held, height, false, panels, out, end);
  }
}

typedef void IndirectKernel(const Panels* panels, const RowGroup* left, float* out);

/* V8 optimises a function only between calls, so each group has a call of its own. */
#define INDIRECT_KERNEL(height)                                                           \
  static void indirect_##height(const Panels* panels, const RowGroup* left, float* out) { \
    multiply_indirect(panels, height, left, out);                                         \
  }
#define INDIRECT_NAME(height) indirect_##height,

EACH_HEIGHT(INDIRECT_KERNEL)

static IndirectKernel* const indirect_kernels[] = {EACH_HEIGHT(INDIRECT_NAME)};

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
    panels.ahead_step.bytes = turn_bytes * next_columns / block.columns / divide_up(block.rows, MR);
  }
  for (size_t row = 0; row < block.rows;) {
    const size_t height = even_piece(block.rows - row, MR);
    const size_t groups = even_piece_run(block.rows - row, MR);
    kernels[height - 1][variant](&panels, groups, rows.left + row * rows.left_stride,
                                 out + row * rows.out_stride);
    row += groups * height;
  }
}

/* The first columns whose weights fit the cache together. A partial last panel goes alone. */
static Tile first_block(const Gemm* gemm, Tile tile) {
  tile = first_columns(tile, gemm->block_columns);
  if (tile.columns > NR) tile.columns -= tile.columns % NR;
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
      IndirectKernel* kernel = indirect_kernels[min_size(MR, block.rows - row) - 1];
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
