/* A matmul of one or two rows, with weights that are read as they are. In a stack of matrices, they
 * are the values that one query of a decoder attends to. */
#include "kernels/finite.h"
#include "kernels/gemm/few_rows.h"
#include "kernels/gemm/matmul.h"
#include "kernels/paths.h"

enum { FEW_ROWS_GRAIN = 64 };

typedef struct {
  Matmul matmul;
  Buffer non_finite; /* Unless there is none, zeros on the left may be skipped. */
} Job;

bool few_rows_applies(const void* problem) {
  const Matmul* matmul = problem;
  return packed_applies(matmul) && matmul->matrices == matmul->right_matrices &&
         !matmul->transpose_a && !matmul->transpose_b && matmul->rows <= FEW_ROWS;
}

uint64_t few_rows_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  const Matmul* matmul = problem;
  return matmul->columns < FEW_ROWS_GRAIN / 2 ? NEVER_QUICKEST : products_of(matmul) / LANES;
}

static void multiply_tile(const Task* task, const Job* job, size_t matrix, Tile tile) {
  const Matmul* matmul = &job->matmul;
  const size_t columns = matmul->columns;
  FewRows rows = {left_matrix(task, matmul, matrix),
                  right_matrix(task, matmul, matrix),
                  (float*)output_data(task, 0) + tile.first_row * columns,
                  matmul->rows,
                  matmul->depth,
                  matmul->depth,
                  columns,
                  columns,
                  false};
  const Flag* non_finite = buffer_data(task, job->non_finite);
  rows.skips_zeros = non_finite != NULL && !*non_finite && has_many_zero_terms(&rows);
  multiply_few_rows(&rows, tile.first_column, tile.columns);
  const Epilogue epilogue = epilogue_bind(task, &matmul->epilogue);
  epilogue_run(&epilogue, tile, rows.out, columns);
}

/* An item is some columns of one matrix. */
static void multiply_columns(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const size_t rows = job->matmul.rows, columns = job->matmul.columns;
  const size_t items = divide_up(columns, FEW_ROWS_GRAIN);
  for (size_t matrix = begin / items; begin < end; begin = ++matrix * items) {
    const size_t first = begin % items * FEW_ROWS_GRAIN;
    const size_t last = min_size(end - matrix * items, items) * FEW_ROWS_GRAIN;
    multiply_tile(task, job, matrix,
                  (Tile){matrix * rows, rows, first, min_size(last, columns) - first});
  }
}

Buffer prepare_to_skip_zeros(StepBuilder* step, const Matmul* matmul) {
  const Operand* right = &matmul->node->inputs[1];
  return matmul->has_weights && take_option(step, "skip_zero_terms", true)
             ? prepare_non_finite_flag(step, right)
             : (Buffer){0};
}

void few_rows_prepare(StepBuilder* step, const void* problem) {
  Job job = {.matmul = *(const Matmul*)problem};
  job.non_finite = prepare_to_skip_zeros(step, &job.matmul);
  step_add_coarse(step, multiply_columns, STEP_KEEP(step, job),
                  job.matmul.matrices * divide_up(job.matmul.columns, FEW_ROWS_GRAIN),
                  (uint64_t)job.matmul.rows * job.matmul.depth * FEW_ROWS_GRAIN / LANES);
}
