/* matmul: a [batch..., rows, depth] and b [batch..., depth, columns], of equal rank, whose batch
 * axes broadcast. float32 or int32. */
#include "kernels/gemm/matmul.h"

#include "kernels/gemm/int8.h"
#include "kernels/kernels.h"
#include "kernels/paths.h"

/* Axis 0 counts the rows of the matrix that the operand stands for, and axis 1 its columns. */
static int32_t matrix_dim(const Node* node, size_t input, size_t axis) {
  const Operand* operand = &node->inputs[input];
  const MatmulParams* params = PARAMS(node, MatmulParams);
  const bool transposed = input == 0 ? params->transpose_a : params->transpose_b;
  return operand->dims[operand->rank - 2 + (axis ^ transposed)];
}

Status matmul_check(const Node* node) {
  const Operand* out = node->outputs;
  WELL_FORMED(HAS_PARAMS(node, MatmulParams) && out->rank >= 2);
  WELL_FORMED(out->dtype == TFX_FLOAT32 || out->dtype == TFX_INT32);
  for (size_t i = 0; i < 2; i++) {
    const Operand* input = &node->inputs[i];
    WELL_FORMED(is_kind(input, out->dtype, out->rank));
    WELL_FORMED(matrix_dim(node, i, i) == out->dims[out->rank - 2 + i]);
  }
  for (int32_t axis = 0; axis < out->rank - 2; axis++) {
    const int32_t a = node->inputs[0].dims[axis], b = node->inputs[1].dims[axis];
    WELL_FORMED((a == 1 || b == 1 || a == b) && out->dims[axis] == (a == 1 ? b : a));
  }
  const int32_t depth = matrix_dim(node, 0, 1);
  WELL_FORMED(depth == matrix_dim(node, 1, 0));
  const MatmulParams* params = PARAMS(node, MatmulParams);
  if (!params->in_int8) return TFX_OK;
  WELL_FORMED(out->dtype == TFX_FLOAT32 && !params->transpose_a);
  WELL_FORMED(dims_product(&node->inputs[1], 0, out->rank - 2) == 1);
  WELL_FORMED(depth > 0 && depth <= DEEPEST_INT8);
  return TFX_OK;
}

size_t source_matrix(const Node* node, size_t input, size_t matrix) {
  const int32_t* dims = node->inputs[input].dims;
  size_t index = 0;
  size_t stride = 1;
  for (int32_t axis = node->outputs->rank - 3; axis >= 0 && matrix != 0; axis--) {
    if (dims[axis] != 1) index += matrix % dims[axis] * stride;
    stride *= dims[axis];
    matrix /= node->outputs->dims[axis];
  }
  return index;
}

void point_at_left_rows(const Matmul* matmul, const float* left, Tile tile, size_t first_term,
                        size_t terms, float* copy, GemmRows* rows) {
  if (matmul->transpose_a) {
    transpose_floats(left + first_term * matmul->rows + tile.first_row, matmul->rows, terms,
                     tile.rows, copy, terms);
  }
  rows->left = matmul->transpose_a ? copy : left + tile.first_row * matmul->depth + first_term;
  rows->left_stride = matmul->transpose_a ? terms : matmul->depth;
}

static bool is_integer(const void* matmul) {
  return ((const Matmul*)matmul)->node->outputs->dtype == TFX_INT32;
}

static bool is_int8(const void* matmul) {
  return PARAMS(((const Matmul*)matmul)->node, MatmulParams)->in_int8 != 0;
}

bool is_float_matmul(const Matmul* matmul) {
  return !is_integer(matmul) && !is_int8(matmul);
}

/* For a path that is the only one for its problems. */
static uint64_t cycle_for_each_product(const void* matmul, const Engine* engine) {
  (void)engine;
  return products_of(matmul);
}

static const Path matmul_paths[] = {
    {"gemm", packed_applies, packed_cycles, packed_prepare},
    /* Packing would cost more than the product. */
    {"few_rows", few_rows_applies, few_rows_cycles, few_rows_prepare},
    /* The same holds for a vector whose terms lie side by side in both operands. */
    {"dot_products", dot_applies, dot_cycles, dot_prepare},
    /* Keeps no second copy of a large model's weights. */
    {"streamed", streamed_matmul_applies, streamed_matmul_cycles, streamed_matmul_prepare},
    {"long_sums", long_sums_applies, long_sums_cycles, long_sums_prepare},
    /* XNNPACK has no int32 GEMM. */
    {"integer", is_integer, cycle_for_each_product, integer_prepare},
    /* It changes the result, so the record asks for it, and no other path applies then. */
    {"int8", is_int8, cycle_for_each_product, int8_prepare},
};

void matmul_prepare(StepBuilder* step, const Node* node) {
  const int32_t batch_rank = node->outputs->rank - 2;
  Matmul matmul = {
      .node = node,
      .matrices = dims_product(node->outputs, 0, batch_rank),
      .right_matrices = dims_product(&node->inputs[1], 0, batch_rank),
      .has_weights = step->kept_values[node->inputs[1].buffer.slot] != NULL,
      .rows = matrix_dim(node, 0, 0),
      .depth = matrix_dim(node, 0, 1),
      .columns = matrix_dim(node, 1, 1),
      .transpose_a = PARAMS(node, MatmulParams)->transpose_a != 0,
      .transpose_b = PARAMS(node, MatmulParams)->transpose_b != 0,
      .lacks_room = step_lacks_room(step, &node->inputs[1]),
      .epilogue = epilogue_prepare(step, node),
  };
  if (matmul.right_matrices == 1 && !matmul.transpose_a) {
    matmul.rows *= matmul.matrices;
    matmul.matrices = 1;
  }
  TAKE_PATH(step, matmul_paths, &matmul);
}
