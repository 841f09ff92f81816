/* The table of GEMM microkernels. */
#include "kernels/gemm/gemm.h"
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

/* In a partial last vector this microkernel masks inputs by zero weights, which hides a NaN. */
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

static const XnnpackKernels small = XNNPACK_SMALL, large = XNNPACK_LARGE, splat = XNNPACK_SPLAT,
                            narrow = XNNPACK_NARROW;

#define BY_XNNPACK multiply_by_xnnpack, multiply_indirect_by_xnnpack
#define UNROLLED multiply_unrolled, multiply_indirect_unrolled

static void use_xnnpack(StepBuilder* step, const void* choice) {
  static const Microkernel by_size[] = {{NR, &small, BY_XNNPACK}, {NR, &large, BY_XNNPACK}};
  *((const Choice*)choice)->chosen = &by_size[step->engine->large_tiles];
}

#define USE(name, ...)                                      \
  static void name(StepBuilder* step, const void* choice) { \
    (void)step;                                             \
    static const Microkernel kernel = {__VA_ARGS__};        \
    *((const Choice*)choice)->chosen = &kernel;             \
  }

USE(use_splat, NR, &splat, BY_XNNPACK)
USE(use_narrow, NARROW_NR, &narrow, BY_XNNPACK)

const Microkernel* unrolled_microkernel(bool wide) {
  static const Microkernel by_width[] = {{NR, &large, UNROLLED}, {WIDE_NR, &large, UNROLLED}};
  return &by_width[wide];
}

static void use_unrolled(StepBuilder* step, const void* choice) {
  (void)step;
  *((const Choice*)choice)->chosen = unrolled_microkernel(false);
}

static void use_wide(StepBuilder* step, const void* choice) {
  (void)step;
  *((const Choice*)choice)->chosen = unrolled_microkernel(true);
}

static const Path microkernels[] = {
    /* Takes any shape, and with 4 rows it fits the registers of any engine. */
    {"xnnpack", NULL, xnnpack_row, use_xnnpack},
    /* Loads four terms of a row at once, for which Arm has the registers. There V8 makes 2.7
     * instructions for each FMA, against 2.5 for `unrolled`. Where it checks the bounds of each
     * load, as on Android, it makes 3.4 against 4.0. */
    {"xnnpack_splat", NULL, splat_row, use_splat},
    /* Dot products, for so few columns that a panel of NR would be mostly padding. */
    {"xnnpack_narrow", can_be_narrow, narrow_row, use_narrow},
    /* Takes four terms a turn, which is a third fewer instructions than XNNPACK's loop. */
    {"unrolled", can_unroll, unrolled_row, use_unrolled},
    /* The same loop over twice the columns, for an engine that joins vectors. See width.h. */
    {"wide", can_be_wide, wide_row, use_wide},
};

Gemm gemm_choose(StepBuilder* step, GemmShape shape) {
  Gemm gemm = {.large_tiles = step->engine->large_tiles};
  TAKE_PATH(step, microkernels, (&(Choice){shape, &gemm.kernel}));
  gemm.weights = (PackedWeights){NULL, shape.depth, shape.columns, gemm.kernel->xnnpack->nr};
  size_tiles(&gemm, step->engine);
  return gemm;
}
