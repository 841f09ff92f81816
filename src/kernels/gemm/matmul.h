/* What the paths of matmul share. */
#pragma once

#include "kernels/gemm/gemm.h"

/* A float32 sum drifts as it grows, so a longer one is made in pieces that are added in float64. */
enum { LONGEST_SUM = 8192 };

typedef struct {
  const Node* node;
  size_t matrices, right_matrices, rows, depth, columns;
  bool transpose_a, transpose_b;
  bool has_weights; /* Whether the right-hand input is a constant, whose packing can be kept. */
  bool lacks_room;  /* For a packed copy of its weights. */
  EpiloguePlan epilogue;
} Matmul;

bool is_float_matmul(const Matmul* matmul);

static inline uint64_t products_of(const Matmul* matmul) {
  return (uint64_t)matmul->matrices * matmul->rows * matmul->columns * matmul->depth;
}

/* What a microkernel takes. Each weight is also packed, or fetched from far away, in about a cycle.
 */
static inline uint64_t microkernel_cycles(const Matmul* matmul) {
  const GemmShape shape = {matmul->depth, matmul->columns, matmul->depth};
  return (uint64_t)matmul->matrices * matmul->rows * gemm_row_cycles(shape) +
         matmul->node->inputs[1].size;
}

/* Which matrix of an input gives this matrix of the output. */
size_t source_matrix(const Node* node, size_t input, size_t matrix);

static inline const void* left_matrix(const Task* task, const Matmul* matmul, size_t matrix) {
  const size_t words = matmul->rows * matmul->depth;
  return (const int32_t*)input_data(task, 0) + source_matrix(task->node, 0, matrix) * words;
}

static inline const void* right_matrix(const Task* task, const Matmul* matmul, size_t matrix) {
  const size_t words = matmul->depth * matmul->columns;
  return (const int32_t*)input_data(task, 1) + source_matrix(task->node, 1, matrix) * words;
}

/* Points `rows` at some terms of a tile's left-hand rows. A transposed matrix is copied to `copy`.
 */
void point_at_left_rows(const Matmul* matmul, const float* left, Tile tile, size_t first_term,
                        size_t terms, float* copy, GemmRows* rows);

/* With one or two rows, reading the weights takes all the time, and zeros from a ReLU let half of
 * them go unread. Returns the weights' flag of finite.h, or no buffer if zeros are not skipped. */
Buffer prepare_to_skip_zeros(StepBuilder* step, const Matmul* matmul);

/* The columns of matmul.c's table. Each takes a Matmul. */
bool packed_applies(const void* problem);
uint64_t packed_cycles(const void* problem, const Engine* engine);
void packed_prepare(StepBuilder* step, const void* problem);

bool few_rows_applies(const void* problem);
uint64_t few_rows_cycles(const void* problem, const Engine* engine);
void few_rows_prepare(StepBuilder* step, const void* problem);

bool dot_applies(const void* problem);
uint64_t dot_cycles(const void* problem, const Engine* engine);
void dot_prepare(StepBuilder* step, const void* problem);

bool streamed_matmul_applies(const void* problem);
uint64_t streamed_matmul_cycles(const void* problem, const Engine* engine);
void streamed_matmul_prepare(StepBuilder* step, const void* problem);

bool long_sums_applies(const void* problem);
uint64_t long_sums_cycles(const void* problem, const Engine* engine);
void long_sums_prepare(StepBuilder* step, const void* problem);

void integer_prepare(StepBuilder* step, const void* problem);
void int8_prepare(StepBuilder* step, const void* problem);
