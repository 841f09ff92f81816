/* The table of GEMM microkernels. */
#include "kernels/gemm/dots.h"
#include "kernels/gemm/tiles.h"
#include "kernels/gemm/unrolled.h"
#include "kernels/gemm/xnnpack.h"
#include "kernels/width.h"

typedef struct {
  GemmShape shape;
  const Microkernel** chosen;
} Choice;

/* A processor does two vector multiply-adds, of four floats each, in a cycle. */
enum { PRODUCTS_PER_CYCLE = 2 * LANES };

static uint64_t panel_cycles(GemmShape shape) {
  return ((uint64_t)shape.depth + 1) * round_up(shape.columns, NR) / PRODUCTS_PER_CYCLE;
}

/* A narrow panel loads an eighth more, and ends with sums across lanes. */
static uint64_t narrow_cycles(GemmShape shape) {
  enum { STEPS_ACROSS_LANES = 16 };
  const uint64_t steps = (uint64_t)shape.depth + shape.depth / 8 + STEPS_ACROSS_LANES;
  return steps * round_up(shape.columns, NARROW_NR) / PRODUCTS_PER_CYCLE;
}

static bool can_be_narrow(const void* shape) {
  return ((const GemmShape*)shape)->depth != 0 && ((const GemmShape*)shape)->run % LANES == 0;
}

bool prefers_narrow(GemmShape shape) {
  return can_be_narrow(&shape) && narrow_cycles(shape) < panel_cycles(shape);
}

uint64_t gemm_row_cycles(GemmShape shape) {
  return prefers_narrow(shape) ? narrow_cycles(shape) : panel_cycles(shape);
}

static bool can_unroll(const void* shape) {
  return ((const GemmShape*)shape)->depth >= UNROLLED_TERMS;
}

/* V8 adds a stack check and address arithmetic to each turn of a loop, which is a quarter of the
 * time where a turn is one term. */
static uint64_t xnnpack_row(const void* shape, const Engine* engine) {
  (void)engine;
  return panel_cycles(*(const GemmShape*)shape) * 5 / 4 + 2;
}

static uint64_t splat_row(const void* shape, const Engine* engine) {
  return engine->is_x86 ? NEVER_QUICKEST : panel_cycles(*(const GemmShape*)shape);
}

static uint64_t narrow_row(const void* shape, const Engine* engine) {
  (void)engine;
  return prefers_narrow(*(const GemmShape*)shape) ? narrow_cycles(*(const GemmShape*)shape)
                                                  : NEVER_QUICKEST;
}

static uint64_t unrolled_row(const void* shape, const Engine* engine) {
  return engine->large_tiles ? panel_cycles(*(const GemmShape*)shape) + 1 : NEVER_QUICKEST;
}

static bool can_be_wide(const void* shape) {
  return HAS_WIDE_LOOPS && can_unroll(shape) && ((const GemmShape*)shape)->columns >= WIDE_NR;
}

/* The narrow row rounds in another way, and so must not lose shapes to a timing. */
static uint64_t wide_row(const void* shape, const Engine* engine) {
  if (!engine->wide_tiles || prefers_narrow(*(const GemmShape*)shape)) return NEVER_QUICKEST;
  return panel_cycles(*(const GemmShape*)shape) / 2;
}

static const XnnpackKernels small = XNNPACK_SMALL, large = XNNPACK_LARGE, splat = XNNPACK_SPLAT;

enum { SMALL_TILE, LARGE_TILE, SPLAT_TILE, DOTS_TILE, UNROLLED_TILE, WIDE_TILE };

static const Microkernel tiles[] = {
    [SMALL_TILE] = {SMALL_MR, NR, NR, &small, multiply_by_xnnpack, multiply_indirect_by_xnnpack},
    [LARGE_TILE] = {MR, NR, NR, &large, multiply_by_xnnpack, multiply_indirect_by_xnnpack},
    [SPLAT_TILE] = {MR, NR, NR, &splat, multiply_by_xnnpack, multiply_indirect_by_xnnpack},
    [DOTS_TILE] = {DOTS_MR, NARROW_NR, NARROW_NR, NULL, multiply_by_dots,
                   multiply_indirect_by_dots},
    [UNROLLED_TILE] = {MR, NR, NR, &large, multiply_unrolled, multiply_indirect_unrolled},
    [WIDE_TILE] = {MR, WIDE_NR, NR, &large, multiply_unrolled, multiply_indirect_unrolled},
};

const Microkernel* unrolled_microkernel(bool wide) {
  return &tiles[wide ? WIDE_TILE : UNROLLED_TILE];
}

#define USE(name, tile)                                     \
  static void name(StepBuilder* step, const void* choice) { \
    (void)step;                                             \
    *((const Choice*)choice)->chosen = &tiles[tile];        \
  }

USE(use_xnnpack, step->engine->large_tiles ? LARGE_TILE : SMALL_TILE)
USE(use_splat, SPLAT_TILE)
USE(use_dots, DOTS_TILE)
USE(use_unrolled, UNROLLED_TILE)
USE(use_wide, WIDE_TILE)

static const Path microkernels[] = {
    /* Takes any shape, and with 4 rows it fits the registers of any engine. */
    {"xnnpack", NULL, xnnpack_row, use_xnnpack},
    /* Loads four terms of a row at once, for which Arm has the registers. There V8 makes 2.7
     * instructions for each FMA, against 2.5 for `unrolled`. Where it checks the bounds of each
     * load, as on Android, it makes 3.4 against 4.0. */
    {"xnnpack_splat", NULL, splat_row, use_splat},
    /* Dot products, for so few columns that a panel of NR would be mostly padding.
     * XNNPACK's 4x2 takes twice as long for one column, and a call for every four rows. */
    {"dots", can_be_narrow, narrow_row, use_dots},
    /* Takes four terms a turn, which is a third fewer instructions than XNNPACK's loop. */
    {"unrolled", can_unroll, unrolled_row, use_unrolled},
    /* The same loop over twice the columns, for an engine that joins vectors. See width.h. */
    {"wide", can_be_wide, wide_row, use_wide},
};

Gemm gemm_choose(StepBuilder* step, GemmShape shape) {
  Gemm gemm = {.large_tiles = step->engine->large_tiles};
  TAKE_PATH(step, microkernels, (&(Choice){shape, &gemm.kernel}));
  gemm.weights = (PackedWeights){NULL, shape.depth, shape.columns, gemm.kernel->panel_columns};
  size_tiles(&gemm, step->engine);
  return gemm;
}
