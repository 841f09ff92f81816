/* A matmul as a dot product for each output. */
#include "kernels/gemm/dot.h"
#include "kernels/gemm/matmul.h"
#include "kernels/paths.h"

/* A longer product is made in pieces, which a second stage adds up. */
enum { PIECE = 1 << 20 };

typedef struct {
  Matmul matmul;
  size_t pieces;
  Buffer sums; /* The pieces of each output in turn, if there are several. */
} Job;

bool dot_applies(const void* problem) {
  const Matmul* matmul = problem;
  return is_float_matmul(matmul) && (!matmul->transpose_a || matmul->rows == 1) &&
         (matmul->transpose_b || matmul->columns == 1);
}

uint64_t dot_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  const Matmul* matmul = problem;
  /* A stack, such as a decoder's keys, would be packed at every run, and transposed for that. */
  const uint64_t cycles_per_output = matmul->right_matrices > 1 && !matmul->has_weights ? 24 : 60;
  if (matmul->rows > 1 && matmul->columns > 1) return NEVER_QUICKEST;
  return products_of(matmul) / LANES + matmul->node->outputs->size * cycles_per_output;
}

static const float* left_row(const Task* task, const Matmul* matmul, size_t row) {
  const float* matrix = left_matrix(task, matmul, row / matmul->rows);
  return matrix + row % matmul->rows * matmul->depth;
}

static void multiply_pieces(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const Matmul* matmul = &job->matmul;
  double* sums = buffer_data(task, job->sums);
  for (size_t item = begin; item < end; item++) {
    const size_t output = item / job->pieces, first = item % job->pieces * PIECE;
    const size_t row = output / matmul->columns, column = output % matmul->columns;
    const float* right = right_matrix(task, matmul, row / matmul->rows);
    sums[item] =
        dot_product(left_row(task, matmul, row) + first, right + column * matmul->depth + first,
                    min_size(PIECE, matmul->depth - first));
  }
}

static double sum_of(const double* values, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += values[i];
  return sum;
}

static void make_outputs(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const Matmul* matmul = &job->matmul;
  const Epilogue epilogue = epilogue_bind(task, &matmul->epilogue);
  const size_t depth = matmul->depth, columns = matmul->columns;
  const double* sums = buffer_data(task, job->sums);
  while (begin < end) {
    const size_t row = begin / columns, first = begin % columns;
    const Tile tile = {row, 1, first, min_size(end - begin, columns - first)};
    const float* left = left_row(task, matmul, row);
    const float* right = right_matrix(task, matmul, row / matmul->rows);
    float* out = (float*)output_data(task, 0) + row * columns;
    for (size_t column = first; column < first + tile.columns; column++, begin++) {
      out[column] = (float)(sums != NULL ? sum_of(sums + begin * job->pieces, job->pieces)
                                         : dot_product(left, right + column * depth, depth));
    }
    epilogue_run(&epilogue, tile, out, columns);
  }
}

void dot_prepare(StepBuilder* step, const void* problem) {
  const Matmul* matmul = problem;
  const size_t outputs = matmul->node->outputs->size;
  Job job = {.matmul = *matmul, .pieces = divide_up(matmul->depth, PIECE)};
  const bool is_cut = job.pieces > 1;
  if (is_cut) job.sums = step_scratch(step, (uint64_t)outputs * job.pieces * sizeof(double));
  const Job* kept = STEP_KEEP(step, job);
  if (is_cut) step_add(step, multiply_pieces, kept, outputs * job.pieces, PIECE / LANES);
  step_add(step, make_outputs, kept, outputs, is_cut ? job.pieces : matmul->depth / LANES + 1);
}
