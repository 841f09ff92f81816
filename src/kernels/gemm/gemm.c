#include "kernels/gemm/gemm.h"

#include <string.h>

#include "kernels/finite.h"
#include "kernels/gemm/pruned.h"
#include "kernels/gemm/skip_zeros.h"
#include "kernels/gemm/tiles.h"
#include "kernels/gemm/unrolled.h"
#include "kernels/layout/copy_plane.h"
#include "kernels/paths.h"

/* An item of packing is a grain of columns, this deep at most. */
enum { PACKED_SLAB = 1 << 16 };

typedef struct {
  Buffer from, to;
  WeightsView view;
  PackedWeights packed;
  size_t matrix_floats, slabs, grains; /* Of each matrix. */
} Packing;

static void pack_grains(const Task* task, size_t begin, size_t end) {
  const Packing* job = task->args;
  const float* from = buffer_data(task, job->from);
  PackedWeights packed = job->packed;
  packed.values = buffer_data(task, job->to);
  while (begin < end) {
    const size_t matrix = begin / job->grains / job->slabs, first = begin % job->grains;
    const size_t row = begin / job->grains % job->slabs * PACKED_SLAB;
    const size_t count = min_size(end - begin, job->grains - first);
    pack_block(from + matrix * job->matrix_floats, &job->view, row,
               min_size(row + PACKED_SLAB, packed.depth), first * COLUMN_GRAIN,
               min_size((first + count) * COLUMN_GRAIN, packed.columns),
               nth_matrix(packed, matrix));
    begin += count;
  }
}

GemmPlan gemm_prepare(StepBuilder* step, const Operand* weights, const WeightsView* view,
                      size_t count, size_t run) {
  GemmPlan plan = {.unbound = gemm_choose(step, (GemmShape){view_depth(view), view->outputs, run})};
  const PackedWeights packed = plan.unbound.weights;
  const PackingFormat format = {PACKED_PANELS, packed.nr, count, *view};
  plan.packed = step_begin_packing(step, weights, &format, sizeof format,
                                   count * packed_floats(packed) * sizeof(float));
  const Packing job = {.from = weights->buffer,
                       .to = plan.packed,
                       .view = *view,
                       .packed = packed,
                       .matrix_floats = weights->size / count,
                       .slabs = max_size(divide_up(packed.depth, PACKED_SLAB), 1),
                       .grains = divide_up(packed.columns, COLUMN_GRAIN)};
  step_add(step, pack_grains, STEP_KEEP(step, job), count * job.slabs * job.grains,
           (min_size(packed.depth, PACKED_SLAB) + 1) * COLUMN_GRAIN);
  step_end_packing(step);
  return plan;
}

GemmPlan gemm_prepare_direct(StepBuilder* step, const Operand* weights, const WeightsView* view,
                             size_t count, const EpiloguePlan* epilogue) {
  GemmPlan plan = gemm_prepare(step, weights, view, count, view_depth(view));
  Gemm* gemm = &plan.unbound;
  if (gemm->weights.nr != NR) return plan;
  gemm->unrolled = choose_unrolled_options(step, gemm, epilogue);
  const Pruning pruning = pruned_prepare(step, gemm->weights, plan.packed, weights, view);
  plan.pruned = pruning.list;
  gemm->sparsity.percent = pruning.percent;
  /* A ReLU leaves many zeros. Each tile looks whether it has enough, and zero times infinity is
   * NaN, so the weights have to be finite. */
  if (can_skip_zeros(gemm->weights.depth, gemm->weights.columns) &&
      take_option(step, "skip_zeros", true)) {
    plan.non_finite = prepare_non_finite_flag(step, weights);
  }
  /* Both copy a part of an operand for each tile, which pays only over many rows. */
  if (plan.non_finite.slot || plan.pruned.slot) gemm->tile_rows = LONG_TILE_ROWS;
  return plan;
}

Gemm gemm_bind(const Task* task, const GemmPlan* plan) {
  Gemm gemm = plan->unbound;
  gemm.weights.values = buffer_data(task, plan->packed);
  gemm.sparsity.pruned = buffer_data(task, plan->pruned);
  const Flag* non_finite = buffer_data(task, plan->non_finite);
  gemm.sparsity.skips_zeros = non_finite != NULL && !*non_finite;
  return gemm;
}

size_t gemm_group_rows(const Gemm* gemm) {
  return gemm->kernel->mr;
}

/* The microkernels take no empty sum. */
static void multiply_nothing(const Epilogue* epilogue, Tile tile, float* out, size_t out_stride) {
  for (size_t row = 0; row < tile.rows; row++) {
    memset(out + row * out_stride + tile.first_column, 0, tile.columns * sizeof(float));
  }
  epilogue_run(epilogue, tile, out, out_stride);
}

/* Returns the first columns of a tile, if one of the ways around zeros has computed them. */
static Tile multiply_sparse(const Gemm* gemm, const ChannelOps* ops, Tile tile, GemmRows rows) {
  size_t done = gemm->sparsity.skips_zeros ? multiply_skipping_zeros(gemm, ops, tile, rows) : 0;
  if (done == 0 && gemm->sparsity.pruned != NULL) done = multiply_pruned(gemm, ops, tile, rows);
  return first_columns(tile, done);
}

void gemm_multiply(const Gemm* gemm, const Epilogue* epilogue, Tile tile, GemmRows rows) {
  static const Epilogue none;
  if (epilogue == NULL) epilogue = &none;
  if (gemm->weights.depth == 0) {
    multiply_nothing(epilogue, tile, rows.out, rows.out_stride);
    return;
  }
  const Tile sparse = multiply_sparse(gemm, &epilogue->channel_ops, tile, rows);
  if (sparse.columns == 0) {
    gemm->kernel->multiply(gemm, epilogue, tile, rows);
    return;
  }
  /* The program is quickest over the whole tile. */
  const Epilogue channel_ops = {.channel_ops = epilogue->channel_ops};
  gemm->kernel->multiply(gemm, &channel_ops, after_columns(tile, sparse.columns), rows);
  epilogue_run_program(epilogue, tile, rows.out, rows.out_stride);
}

void gemm_multiply_indirect(const Gemm* gemm, const Epilogue* epilogue, Tile tile,
                            IndirectRows rows) {
  if (gemm->weights.depth == 0) {
    multiply_nothing(epilogue, tile, rows.out, rows.out_stride);
  } else {
    gemm->kernel->multiply_indirect(gemm, epilogue, tile, rows);
  }
}

void transpose_floats(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
                      size_t to_stride) {
  enum { BLOCK = 64, WORD = sizeof(float) };
  for (size_t row = 0; row < rows; row += BLOCK) {
    for (size_t column = 0; column < columns; column += BLOCK) {
      copy_plane((Plane){
          .to = (Address)(to + column * to_stride + row),
          .from = (Address)(from + row * from_stride + column),
          .rows = {min_size(BLOCK, columns - column), to_stride * WORD, WORD},
          .columns = {min_size(BLOCK, rows - row), WORD, from_stride * WORD},
          .cell_bytes = WORD,
      });
    }
  }
}
