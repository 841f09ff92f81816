/* A matmul of packed weights on a microkernel. */
#include "kernels/gemm/matmul.h"
#include "kernels/gemm/tiles.h"

typedef struct {
  Matmul matmul;
  GemmPlan gemm;
  TileGrid grid;
  ThreadBuffer transposed;
} Job;

bool packed_applies(const void* problem) {
  const Matmul* matmul = problem;
  return is_float_matmul(matmul) && matmul->depth <= LONGEST_SUM;
}

/* The packing doubles the memory of the weights. Where room is short, that counts as doubling the
 * time. */
uint64_t packed_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  const Matmul* matmul = problem;
  return microkernel_cycles(matmul) * (matmul->lacks_room ? 2 : 1);
}

static void multiply_tiles(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const Matmul* matmul = &job->matmul;
  const Epilogue epilogue = epilogue_bind(task, &matmul->epilogue);
  Gemm gemm = gemm_bind(task, &job->gemm);
  const PackedWeights first = gemm.weights;
  float* copy = matmul->transpose_a ? thread_data(task, job->transposed) : NULL;
  for (TileWalk walk = {.gemm = &gemm, &job->grid, begin, end}; next_tile(&walk);) {
    Tile tile = walk.tile;
    GemmRows rows = {.out_stride = matmul->columns};
    point_at_left_rows(matmul, left_matrix(task, matmul, walk.matrix), tile, 0, matmul->depth, copy,
                       &rows);
    gemm.weights = nth_matrix(first, source_matrix(task->node, 1, walk.matrix));
    tile.first_row += walk.matrix * matmul->rows;
    rows.out = (float*)output_data(task, 0) + tile.first_row * matmul->columns;
    gemm_multiply(&gemm, &epilogue, tile, rows);
  }
}

void packed_prepare(StepBuilder* step, const void* problem) {
  const Matmul* matmul = problem;
  const Operand* right = &matmul->node->inputs[1];
  const WeightsView view = matrix_view(matmul->depth, matmul->columns, matmul->transpose_b);
  Job job = {
      .matmul = *matmul,
      .gemm = gemm_prepare_direct(step, right, &view, matmul->right_matrices, &matmul->epilogue)};
  job.grid = tile_grid(&job.gemm.unbound, matmul->matrices, matmul->rows);
  if (matmul->transpose_a) {
    const uint64_t rows = min_size(job.gemm.unbound.tile_rows, matmul->rows);
    job.transposed = step_thread_scratch(step, rows * matmul->depth * sizeof(float));
  }
  add_tile_stage(step, multiply_tiles, STEP_KEEP(step, job), &job.gemm.unbound, &job.grid);
}
