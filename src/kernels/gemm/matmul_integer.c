/* A matmul of int32, whose sums wrap. */
#include "kernels/gemm/matmul.h"

enum { ITEM_COLUMNS = 512 };

/* An item is some columns of one row, and a round is one slab of the depth. */
static void add_slab(const Task* task, size_t begin, size_t end) {
  const Matmul* matmul = task->args;
  const Interval slab = round_part(task, matmul->depth);
  const size_t rows = matmul->rows, across = divide_up(matmul->columns, ITEM_COLUMNS);
  const WeightsView a = matrix_view(rows, matmul->depth, matmul->transpose_a);
  const WeightsView b = matrix_view(matmul->depth, matmul->columns, matmul->transpose_b);
  for (size_t item = begin; item < end; item++) {
    const size_t row = item / across, first = item % across * ITEM_COLUMNS;
    const size_t last = min_size(first + ITEM_COLUMNS, matmul->columns);
    const uint32_t* left = left_matrix(task, matmul, row / rows);
    const uint32_t* right = right_matrix(task, matmul, row / rows);
    uint32_t* out = (uint32_t*)output_data(task, 0) + row * matmul->columns;
    for (size_t k = slab.begin; k < slab.end; k++) {
      const uint32_t factor = left[row % rows * a.input_stride + k * a.output_stride];
      const uint32_t* weights = right + k * b.input_stride;
      for (size_t column = first; column < last; column++) {
        out[column] += factor * weights[column * b.output_stride];
      }
    }
  }
}

void integer_prepare(StepBuilder* step, const void* problem) {
  enum { CYCLES_PER_TERM = 3 };
  const Matmul* matmul = problem;
  const Operand* out = matmul->node->outputs;
  const size_t items = matmul->matrices * matmul->rows * divide_up(matmul->columns, ITEM_COLUMNS);
  const size_t term_cycles = min_size(matmul->columns, ITEM_COLUMNS) + CYCLES_PER_TERM;
  step_clear(step, out->buffer, operand_bytes(out));
  step_add_rounds(step, add_slab, STEP_KEEP(step, *matmul), items,
                  (uint64_t)matmul->depth * term_cycles);
}
