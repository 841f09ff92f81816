#include "kernels/gemm/dots.h"

#include "kernels/registers.h"

/* One column has too few sums to hide their latency, so it takes two vectors of terms in a turn,
 * and gives each its own sums. */
typedef struct {
  const float* rows[DOTS_MR];
  const float* weights;
  v128_t sums[NARROW_NR][DOTS_MR];
} Registers;

ALWAYS_INLINE void add_vectors(Registers* held, size_t columns, size_t vectors) {
  UNROLL
  for (size_t v = 0; v < vectors; v++) {
    const float* weights = held->weights + v * NARROW_NR * LANES;
    const v128_t first = wasm_v128_load(weights), second = wasm_v128_load(weights + LANES);
    UNROLL
    for (size_t row = 0; row < DOTS_MR; row++) {
      const v128_t values = wasm_v128_load(held->rows[row] + v * LANES);
      v128_t *sum = &held->sums[columns == 1 ? v : 0][row], *other = &held->sums[1][row];
      *sum = in_order(simd_madd(values, first, *sum));
      if (columns > 1) *other = in_order(simd_madd(values, second, *other));
    }
  }
  held->weights = in_register(held->weights + vectors * NARROW_NR * LANES);
  UNROLL
  for (size_t row = 0; row < DOTS_MR; row++) {
    held->rows[row] = in_register(held->rows[row] + vectors * LANES);
  }
}

ALWAYS_INLINE void add_run(Registers* held, size_t columns, size_t length) {
  const size_t turn = columns == 1 ? 2 : 1;
  const float* last_turn = held->weights + (length & -(turn * LANES)) * NARROW_NR;
  NO_UNROLL
  while (held->weights != last_turn) add_vectors(held, columns, turn);
  if (length % (turn * LANES) != 0) add_vectors(held, columns, 1);
}

/* Lane i of the result is the sum of row i, after the ops of its channel. */
ALWAYS_INLINE v128_t finished(v128_t sums[DOTS_MR], const ChannelOps* ops, size_t channel) {
  v128_t x = simd_sum_each(sums);
  if (ops->bias != NULL) x = wasm_f32x4_add(x, wasm_v128_load32_splat(ops->bias + channel));
  if (ops->scale != NULL) {
    x = simd_madd(wasm_f32x4_sub(x, wasm_v128_load32_splat(ops->mean + channel)),
                  wasm_v128_load32_splat(ops->scale + channel),
                  wasm_v128_load32_splat(ops->offset + channel));
  }
  if (ops->clamps) clamp_sums(&x, 1, &ops->low, &ops->high);
  return x;
}

/* One panel of a tile. A direct GEMM has no groups. */
typedef struct {
  const float* weights;
  const ChannelOps* ops;
  size_t column, rows, runs, run_length;
  const RowGroup* groups;
  const float* left;
  float* out;
  Stride left_stride, out_stride;
} Panel;

/* In a last group of fewer rows, the missing ones are stored first, over a row that exists. */
ALWAYS_INLINE void store_group(Registers* held, size_t columns, const Panel* panel, size_t first) {
  UNROLL
  for (size_t row = 0; columns == 1 && row < DOTS_MR; row++) {
    held->sums[0][row] = wasm_f32x4_add(held->sums[0][row], held->sums[1][row]);
  }
  UNROLL
  for (size_t i = 0; i < columns; i++) {
    const __f32x4 values = (__f32x4)finished(held->sums[i], panel->ops, panel->column + i);
    UNROLL
    for (size_t row = DOTS_MR; row-- > 0;) {
      const size_t at = min_size(first + row, panel->rows - 1);
      advance(panel->out, (Stride){at * panel->out_stride.bytes})[i] = values[row];
    }
  }
}

ALWAYS_INLINE void multiply_panel(const Panel* given, size_t columns) {
  const Panel panel = *given;
  NO_UNROLL
  for (size_t first = 0; first < panel.rows; first += DOTS_MR) {
    Registers held = {.weights = panel.weights};
    NO_UNROLL
    for (size_t run = 0; run < panel.runs; run++) {
      if (panel.groups != NULL) {
        const RowGroup* group = &panel.groups[first / DOTS_MR];
        UNROLL
        for (size_t row = 0; row < DOTS_MR; row++) {
          held.rows[row] = advance(group->pointers[run * DOTS_MR + row], (Stride){group->offset});
        }
      } else {
        UNROLL
        for (size_t row = 0; row < DOTS_MR; row++) {
          const size_t at = min_size(first + row, panel.rows - 1);
          held.rows[row] = advance(panel.left, (Stride){at * panel.left_stride.bytes});
        }
      }
      add_run(&held, columns, panel.run_length);
    }
    store_group(&held, columns, &panel, first);
  }
}

__attribute__((noinline)) static void dots_of_one_column(const Panel* panel) {
  multiply_panel(panel, 1);
}

__attribute__((noinline)) static void dots_of_two_columns(const Panel* panel) {
  multiply_panel(panel, NARROW_NR);
}

/* `panel` has its left-hand rows, and `out` at column 0. */
static void multiply_tile(const Gemm* gemm, const Epilogue* epilogue, Tile tile, Panel panel) {
  float* out = panel.out;
  panel.ops = &epilogue->channel_ops;
  panel.rows = tile.rows;
  panel.run_length = gemm->weights.depth / panel.runs;
  const size_t end = tile.first_column + tile.columns;
  for (panel.column = tile.first_column; panel.column < end; panel.column += NARROW_NR) {
    panel.weights = panel_at(gemm->weights, panel.column) + NARROW_NR;
    panel.out = out + panel.column;
    (end - panel.column == 1 ? dots_of_one_column : dots_of_two_columns)(&panel);
  }
  epilogue_run_program(epilogue, tile, out, panel.out_stride.bytes / sizeof(float));
}

void multiply_by_dots(const Gemm* gemm, const Epilogue* epilogue, Tile tile, GemmRows rows) {
  multiply_tile(gemm, epilogue, tile,
                (Panel){.runs = 1,
                        .left = rows.left,
                        .out = rows.out,
                        .left_stride = stride_of(rows.left_stride),
                        .out_stride = stride_of(rows.out_stride)});
}

void multiply_indirect_by_dots(const Gemm* gemm, const Epilogue* epilogue, Tile tile,
                               IndirectRows rows) {
  multiply_tile(gemm, epilogue, tile,
                (Panel){.runs = rows.runs,
                        .groups = rows.groups,
                        .out = rows.out,
                        .out_stride = stride_of(rows.out_stride)});
}
