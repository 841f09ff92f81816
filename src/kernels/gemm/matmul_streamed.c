/* A matmul whose weights are read where they lie. */
#include "kernels/gemm/few_rows.h"
#include "kernels/gemm/matmul.h"
#include "kernels/gemm/streamed.h"
#include "kernels/paths.h"

bool streamed_matmul_applies(const void* problem) {
  const Matmul* matmul = problem;
  return is_float_matmul(matmul) && matmul->matrices == 1 && !matmul->transpose_a &&
         matmul->depth != 0 && matmul->depth <= DEEPEST_STREAMED;
}

uint64_t streamed_matmul_cycles(const void* problem, const Engine* engine) {
  enum { SECOND_STAGE_CYCLES = 1 << 14 };
  (void)engine;
  const Matmul* matmul = problem;
  if (matmul->columns < FEWEST_STREAMED_COLUMNS) return NEVER_QUICKEST;
  if (matmul->rows > FEW_ROWS || matmul->transpose_b) {
    return microkernel_cycles(matmul) * (matmul->transpose_b ? 6 : 5) / 4;
  }
  /* The loop of few_rows, whose streams stay long when threads share them. */
  return products_of(matmul) / LANES * 7 / 8 + (uint64_t)matmul->rows * SECOND_STAGE_CYCLES;
}

void streamed_matmul_prepare(StepBuilder* step, const void* problem) {
  const Matmul* matmul = problem;
  const Node* node = matmul->node;
  Streamed product = {.left = node->inputs[0].buffer,
                      .right = node->inputs[1].buffer,
                      .out = node->outputs->buffer,
                      .rows = matmul->rows,
                      .depth = matmul->depth,
                      .columns = matmul->columns,
                      .out_stride = matmul->columns,
                      .is_transposed = matmul->transpose_b,
                      .epilogue = matmul->epilogue};
  if (matmul->rows <= FEW_ROWS && !matmul->transpose_b) {
    product.non_finite = prepare_to_skip_zeros(step, matmul);
  }
  streamed_prepare(step, &product);
}
