/* Rules that make one op of attention, and let it read and write its heads where they lie. */
#include "kernels/attention/attention.h"

#include <string.h>

#include "planner/rules.h"

enum { FEWEST_QUERIES = 3 };

/* The matrices of a contiguous operand, repeated over the batch axes of a matMul's result. */
static MatrixStack stack_of(const Operand* operand, const Operand* result, bool transposed) {
  MatrixStack stack = {.rank = operand->rank};
  for (size_t at = 0, stride = 1; at < stack.rank; at++) {
    const size_t axis = stack.rank - 1 - at, size = operand->dims[axis];
    const bool is_batch = at >= FIRST_BATCH_AXIS;
    stack.axes[is_batch ? at : at ^ transposed] =
        (StackAxis){is_batch ? result->dims[axis] : size, size == 1 ? 0 : stride};
    stride *= size;
  }
  return stack;
}

/* Splits each batch axis that goes on past `span` elements there, as [batch * heads] does. */
static void split_batch_axes(MatrixStack* stack, size_t span) {
  for (size_t at = FIRST_BATCH_AXIS; at < stack->rank && stack->rank < MOST_STACK_AXES; at++) {
    StackAxis* axis = &stack->axes[at];
    if (axis->stride == 0 || span % axis->stride != 0) continue;
    const size_t inner = span / axis->stride;
    if (inner == 1 || inner >= axis->size || axis->size % inner != 0) continue;
    memmove(axis + 1, axis, (stack->rank++ - at) * sizeof *axis);
    axis[1] = (StackAxis){axis->size / inner, span};
    axis->size = inner;
  }
}

/* Where the elements of a shape lie in another tensor. */
typedef struct {
  const Operand* shape;
  size_t offset, strides[MAX_RANK];
} Placement;

/* Moves a stack from a contiguous tensor of the placement's shape to the other tensor. That fails
 * if a step along one of its axes can carry from one axis of the shape into the next. */
static bool relocate(MatrixStack* stack, const Placement* placement) {
  const Operand* shape = placement->shape;
  MatrixStack old = *stack;
  for (int32_t axis = shape->rank - 1; axis > 0; axis--) {
    split_batch_axes(&old, dims_product(shape, axis, shape->rank));
  }
  MatrixStack moved = {.offset = placement->offset, .rank = old.rank};
  for (int32_t axis = shape->rank - 1; axis >= 0; axis--) {
    const size_t length = shape->dims[axis], stride = placement->strides[axis];
    size_t last = old.offset % length;
    moved.offset += last * stride;
    old.offset /= length;
    for (size_t at = 0; at < old.rank; at++) {
      StackAxis* from = &old.axes[at];
      const size_t step = from->stride % length;
      from->stride /= length;
      moved.axes[at] = (StackAxis){from->size, moved.axes[at].stride + step * stride};
      last += step * (from->size - 1);
    }
    if (last >= length) return false;
  }
  *stack = moved;
  return true;
}

/* Where the result of a transpose, a slice or a tile lies in its input. */
static bool place_in_input(const Node* copy, Placement* placement) {
  if (copy->op != OP_transpose && copy->op != OP_slice && !is_broadcast(copy)) return false;
  const Operand* x = copy->inputs;
  placement->shape = copy->outputs;
  placement->offset = 0;
  for (int32_t axis = 0; axis < x->rank; axis++) {
    const int32_t source = copy->op == OP_transpose ? copy->params[axis] : axis;
    size_t stride = x->dims[source] == 1 ? 0 : dims_product(x, source + 1, x->rank);
    if (copy->op == OP_slice) {
      const SliceAxis slice = PARAMS(copy, SliceAxis)[axis];
      if (slice.step < 0) return false;
      placement->offset += slice.first * stride;
      stride *= slice.step;
    }
    placement->strides[axis] = stride;
  }
  return true;
}

static bool has_adjacent_columns(const MatrixStack* stack) {
  return stack->axes[COLUMNS].size == 1 || stack->axes[COLUMNS].stride == 1;
}

/* Finds the earliest tensor from which an input of a matMul can be read, and the matrices in it.
 * Returns NULL if the columns of a left-hand input are adjacent in none. */
static const Operand* skip_copies(const Graph* graph, const Node* matmul, size_t input,
                                  MatrixStack* found) {
  const MatmulParams* params = PARAMS(matmul, MatmulParams);
  const Operand *operand = &matmul->inputs[input], *earliest = NULL;
  MatrixStack stack =
      stack_of(operand, matmul->outputs, input == 0 ? params->transpose_a : params->transpose_b);
  for (;;) {
    if (input != 0 || has_adjacent_columns(&stack)) {
      *found = stack;
      earliest = operand;
    }
    const Value* value = &graph->values[operand->buffer.slot];
    Placement placement;
    if (value->claimed || value->producer == NULL ||
        !place_in_input(value->producer->node, &placement) ||
        placement.shape->dtype != operand->dtype || !relocate(&stack, &placement)) {
      return earliest;
    }
    operand = value->producer->node->inputs;
  }
}

static size_t rows_of(const Operand* matrices) {
  return matrices->dims[matrices->rank - 2];
}

static bool is_float_stack(const Node* matmul) {
  const Operand* out = matmul->outputs;
  return out->dtype == TFX_FLOAT32 && out->rank <= MOST_STACK_AXES && out->size != 0 &&
         matmul->inputs[1].size != 0 && !PARAMS(matmul, MatmulParams)->in_int8;
}

/* Attention packs each right-hand matrix at every run. A matMul keeps the packing of weights, and
 * packs a matrix that broadcasts only once, which matters unless there are many queries. */
static bool suits_attention(const Graph* graph, const Node* matmul) {
  enum { MANY_QUERIES = 64, LARGEST_HEAD = 4096 };
  const Operand *right = &matmul->inputs[1], *out = matmul->outputs;
  if (!is_float_stack(matmul)) return false;
  if (min_size(rows_of(right), channels_of(right)) > LARGEST_HEAD) return false;
  const Value* value = &graph->values[right->buffer.slot];
  const bool is_packed_anyway = !value->constant && dims_product(right, 0, out->rank - 2) ==
                                                        dims_product(out, 0, out->rank - 2);
  return rows_of(out) >= (is_packed_anyway ? FEWEST_QUERIES : MANY_QUERIES);
}

/* The transpose that gives a softmax its input, perhaps through a scale and a mask; or NULL. */
static Step* transpose_before(const Graph* graph, const Node* node) {
  for (size_t distance = 0; node != NULL && distance <= MOST_INSTRUCTIONS; distance++) {
    const Node* earlier = NULL;
    for (const Operand* input = node->inputs; input != node->inputs + node->input_count; input++) {
      if (input->size != node->outputs->size) continue;
      Step* transpose = producer_of(graph, input, OP_transpose);
      if (transpose != NULL) return transpose;
      const Step* step = producer_of(graph, input, OP_elementwise);
      if (step != NULL && earlier == NULL) earlier = step->node;
    }
    node = earlier;
  }
  return NULL;
}

static bool swaps_last_axes(const Node* transpose) {
  const int32_t rank = transpose->outputs->rank;
  for (int32_t axis = 0; axis < rank - 2; axis++) {
    if (transpose->params[axis] != axis) return false;
  }
  return rank >= 2 && transpose->params[rank - 2] == rank - 1;
}

/* Keras's einsum multiplies the keys by the transposed queries, and transposes the result. */
bool swap_transposed_scores(Graph* graph, Step* step) {
  Step* second = step->node->op == OP_softmax ? transpose_before(graph, step->node) : NULL;
  if (second == NULL || !swaps_last_axes(second->node)) return false;
  const Operand* joint = second->node->inputs;
  Step* first = producer_of(graph, joint, OP_matmul);
  if (first == NULL || !is_private(graph, joint, 1)) return false;
  if (PARAMS(first->node, MatmulParams)->in_int8) return false;
  Node* matmul = first->node;
  const Operand old = *matmul->outputs, left = matmul->inputs[0];
  if (rows_of(&old) != rows_of(joint) || channels_of(&old) != channels_of(joint) ||
      producer_of(graph, &matmul->inputs[1], OP_transpose) == NULL) {
    return false;
  }
  MatmulParams* params = (MatmulParams*)edit_params(graph, matmul);
  *params =
      (MatmulParams){.transpose_a = !params->transpose_b, .transpose_b = !params->transpose_a};
  matmul->inputs[0] = matmul->inputs[1];
  matmul->inputs[1] = left;
  matmul->outputs->buffer = second->node->outputs->buffer;
  int32_t* dims = new_dims(graph, matmul->outputs, old.rank);
  memcpy(dims, old.dims, old.rank * sizeof *dims);
  dims[old.rank - 2] = (int32_t)channels_of(&old);
  dims[old.rank - 1] = (int32_t)rows_of(&old);
  merge_steps(graph, first, joint, second, matmul);
  return true;
}

/* matMul(softmax(matMul(q, k)), v). The scale and the mask are by now the first one's epilogue. */
bool fuse_attention(Graph* graph, Step* step) {
  const Node* mix = step->node;
  const Operand* weights = mix->inputs;
  const Step* softmax = mix->op == OP_matmul ? producer_of(graph, weights, OP_softmax) : NULL;
  if (softmax == NULL || PARAMS(mix, MatmulParams)->transpose_a) return false;
  const Operand* logits = softmax->node->inputs;
  const Step* first = producer_of(graph, logits, OP_matmul);
  if (first == NULL || !is_private(graph, weights, 1) || !is_private(graph, logits, 1))
    return false;
  const Node* scores = first->node;
  if (!suits_attention(graph, scores) || !suits_attention(graph, mix)) return false;
  const size_t keys = channels_of(logits);
  if (channels_of(scores->outputs) != keys || channels_of(weights) != keys ||
      rows_of(scores->outputs) != rows_of(weights) ||
      weights->size / keys != mix->outputs->size / channels_of(mix->outputs) ||
      attention_query_cycles(scores, mix) > LONGEST_RANGE_CYCLES) {
    return false;
  }

  AttentionNode found = {
      .node = {.op = OP_attention, .output_count = 1, .outputs = mix->outputs},
      .scores = scores,
      .mix = mix,
      .result = stack_of(mix->outputs, mix->outputs, false),
  };
  Operand inputs[ATTENTION_INPUTS + 2 * MOST_INSTRUCTIONS * MAX_ARITY];
  size_t count = 0;
  for (; count < ATTENTION_INPUTS; count++) {
    const Operand* source =
        skip_copies(graph, count == VALUES ? mix : scores, count != QUERIES, &found.inputs[count]);
    if (source == NULL) return false;
    inputs[count] = *source;
  }
  for (size_t i = 2; i < scores->input_count; i++) inputs[count++] = scores->inputs[i];
  for (size_t i = 2; i < mix->input_count; i++) inputs[count++] = mix->inputs[i];
  AttentionNode* fused = memcpy(graph_take(graph, sizeof found), &found, sizeof found);
  replace_inputs(graph, &fused->node, inputs, count);
  forget_uses(graph, mix);
  step->node = &fused->node;
  return true;
}

/* Attention writes each head where the transpose after it would. */
bool fold_transpose_into_attention(Graph* graph, Step* step) {
  const Node* transpose = step->node;
  if (transpose->op != OP_transpose) return false;
  Step* producer = producer_of(graph, transpose->inputs, OP_attention);
  if (producer == NULL || !is_private(graph, transpose->inputs, 1)) return false;
  const Operand* out = transpose->outputs;
  Placement placement = {.shape = transpose->inputs};
  for (int32_t axis = 0; axis < out->rank; axis++) {
    placement.strides[transpose->params[axis]] = dims_product(out, axis + 1, out->rank);
  }
  AttentionNode* fused = (AttentionNode*)producer->node;
  MatrixStack result = fused->result;
  if (!relocate(&result, &placement) || !has_adjacent_columns(&result)) return false;
  fused->result = result;
  fused->node.outputs = transpose->outputs;
  merge_steps(graph, producer, transpose->inputs, step, &fused->node);
  return true;
}

/* A decoder's token has too few queries for attention. Its two products each read the cache where
 * it lies, and once for all the heads that share it. */
bool read_matrices_in_place(Graph* graph, Step* step) {
  const Node* matmul = step->node;
  if (matmul->op != OP_matmul || !is_float_stack(matmul)) return false;
  if (PARAMS(matmul, MatmulParams)->transpose_a || rows_of(matmul->outputs) >= FEWEST_QUERIES)
    return false;
  StridedMatmulNode found = {.node = *matmul, .sharers = 1};
  const Operand* source = skip_copies(graph, matmul, 1, &found.right);
  const Operand *left = matmul->inputs, *out = matmul->outputs;
  const bool left_repeats = left->size / channels_of(left) != out->size / channels_of(out);
  if (source == &matmul->inputs[1] || left_repeats) return false;
  for (size_t at = FIRST_BATCH_AXIS; at < found.right.rank && found.right.axes[at].stride == 0;
       at++)
    found.sharers *= found.right.axes[at].size;
  if (!strided_matmul_applies(&found)) return false;
  found.node.op = OP_strided_matmul;
  replace_input(graph, &found.node.inputs[1], *source);
  step->node = memcpy(graph_take(graph, sizeof found), &found, sizeof found);
  return true;
}
