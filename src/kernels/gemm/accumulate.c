#include "kernels/gemm/accumulate.h"

#include "kernels/gemm/packing.h"
#include "kernels/gemm/xnnpack.h"

enum { VECTORS = NR / LANES, WIDE_VECTORS = WIDE_NR / LANES, TURN = 4 };

typedef struct {
  const float* rows[MR];
  const float* weights[WIDE_NR / NR];
  v128_t sums[MR][WIDE_VECTORS];
} Registers;

ALWAYS_INLINE void add_terms(Registers* held, size_t rows, size_t vectors, size_t terms,
                             Stride term_stride) {
  UNROLL
  for (size_t term = 0; term < terms; term++) {
    v128_t weights[WIDE_VECTORS];
    UNROLL
    for (size_t v = 0; v < vectors; v += VECTORS) {
      const float** panel = &held->weights[v / VECTORS];
      weights[v] = wasm_v128_load(*panel);
      weights[v + 1] = wasm_v128_load(*panel + LANES);
      *panel = in_register(advance(*panel, term_stride));
    }
    UNROLL
    for (size_t row = 0; row < rows; row++) {
      const v128_t value = wasm_v128_load32_splat(held->rows[row] + term);
      v128_t* sums = held->sums[row];
      UNROLL
      for (size_t v = 0; v < vectors; v++)
        sums[v] = in_order(simd_madd(value, weights[v], sums[v]));
    }
  }
  UNROLL
  for (size_t row = 0; row < rows; row++) held->rows[row] = in_register(held->rows[row] + terms);
}

ALWAYS_INLINE void add_panels(const Accumulation* job, size_t rows, size_t vectors, size_t turn) {
  const Stride term_stride = job->term_stride;
  const float* panel = job->weights;
  NO_UNROLL
  for (float *out = job->sums, *end = out + job->columns; out < end; out += vectors * LANES) {
    Registers held;
    UNROLL
    for (size_t i = 0; i < vectors / VECTORS; i++, panel = advance(panel, job->panel_stride)) {
      held.weights[i] = panel;
    }
    float* at = out;
    UNROLL
    for (size_t row = 0; row < rows; row++, at = advance(at, job->sums_stride)) {
      held.rows[row] = row == 0 ? job->left : advance(held.rows[row - 1], job->left_stride);
      load_vectors(held.sums[row], at, vectors);
    }
    const float* last = job->left + job->terms;
    NO_UNROLL
    do {
      add_terms(&held, rows, vectors, turn, term_stride);
    } while (held.rows[0] != last);
    at = in_register(out);
    const Stride stride = job->sums_stride;
    UNROLL
    for (size_t row = 0; row < rows; row++, at = advance(at, stride)) {
      store_vectors(at, held.sums[row], vectors);
    }
  }
}

typedef void Kernel(const Accumulation* job);

#define KERNEL(name, rows, vectors, turn)     \
  static void name(const Accumulation* job) { \
    add_panels(job, rows, vectors, turn);     \
  }
#define KERNELS(rows)                         \
  KERNEL(accumulate_##rows, rows, VECTORS, 1) \
  KERNEL(accumulate_unrolled_##rows, rows, VECTORS, TURN)
#define NAMES(rows) {accumulate_##rows, accumulate_unrolled_##rows},

EACH_HEIGHT(KERNELS)
KERNEL(accumulate_wide, MR, WIDE_VECTORS, TURN)
KERNEL(accumulate_wide_one_row_less, MR - 1, WIDE_VECTORS, TURN)

TileSize choose_accumulation_tiles(StepBuilder* step) {
  if (take_wide(step)) return WIDE_TILES;
  /* Arm has twice the registers. */
  return step->engine->large_tiles || !step->engine->is_x86 ? LARGE_TILES : SMALL_TILES;
}

void accumulate(Accumulation job, TileSize tiles) {
  static Kernel* const kernels[][2] = {EACH_HEIGHT(NAMES)};
  static Kernel* const wide[] = {accumulate_wide, accumulate_wide_one_row_less};
  const bool unrolls = tiles != SMALL_TILES && job.terms % TURN == 0;
  const bool is_wide =
      HAS_WIDE_LOOPS && tiles == WIDE_TILES && unrolls && round_up(job.columns, NR) % WIDE_NR == 0;
  for (size_t left = job.rows, rows = 0; left != 0; left -= rows) {
    rows = next_height(left, tiles == SMALL_TILES ? SMALL_MR : MR);
    (is_wide && MR - rows < COUNT(wide) ? wide[MR - rows] : kernels[rows - 1][unrolls])(&job);
    job.left = advance(job.left, (Stride){rows * job.left_stride.bytes});
    job.sums = advance(job.sums, (Stride){rows * job.sums_stride.bytes});
  }
}
