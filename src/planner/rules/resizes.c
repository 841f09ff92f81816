/* The rules that move work to the side of a resize that has fewer pixels. */
#include "ir/window.h"
#include "planner/rules.h"

/* Interpolation turns an infinity into NaN, so the convolution must not overflow where it
 * would not have afterwards. With weights within this bound, that takes inputs above 1e30. */
static const float LARGEST_WEIGHT = 0x1p16f;

/* The resize that makes an operand larger for its one reader, or NULL. */
static Step* enlargement_of(const Graph* graph, const Operand* operand) {
  Step* resize = producer_with_shape(graph, operand, OP_resize);
  if (resize == NULL || !is_private(graph, operand, 1)) return NULL;
  const Operand* small = resize->node->inputs;
  return small->size < operand->size && small->dtype == operand->dtype ? resize : NULL;
}

/* Makes `step` read the small image as its first input, and `sunk` enlarge its result. */
static void resize_result(Graph* graph, Step* step, Step* sunk) {
  Node* resize = sunk->node;
  const Operand small = *resize->inputs;
  Operand* result = step->node->outputs;
  *resize->outputs = *result;
  graph->values[result->buffer.slot].producer = sunk;
  const int32_t last = small.rank - 1, channels = result->dims[last];
  int32_t* dims = new_dims(graph, result, small.rank);
  for (int32_t axis = 0; axis < last; axis++) dims[axis] = small.dims[axis];
  dims[last] = channels;
  result->size = dims_product(result, 0, small.rank);
  make_temporary(graph, step);
  replace_input(graph, step->node->inputs, small);
  replace_input(graph, resize->inputs, *result);
  move_before(sunk, step->next);
}

bool sink_resize_below_pointwise(Graph* graph, Step* step) {
  const Node* conv = step->node;
  if (conv->op != OP_conv || !is_pointwise(conv)) return false;
  Step* sunk = enlargement_of(graph, conv->inputs);
  if (sunk == NULL || !known_bounded(graph, &conv->inputs[1], LARGEST_WEIGHT)) return false;
  resize_result(graph, step, sunk);
  return true;
}

/* A resize or a crop converts the samples that it reads, so the rest need no cast. */
bool shrink_before_cast(Graph* graph, Step* step) {
  const Node* node = step->node;
  if (node->op != OP_resize && node->op != OP_crop_and_resize) return false;
  Operand* image = node->inputs;
  const Step* cast = producer_of(graph, image, OP_elementwise);
  if (cast == NULL || function_of(cast->node) != FUNCTION_to_float) return false;
  const Operand* integers = cast->node->inputs;
  if (integers->dtype == TFX_BOOL || integers->size != image->size) return false;
  if (node->outputs->size >= image->size) return false;
  Operand reshaped = *image;
  reshaped.dtype = integers->dtype;
  reshaped.buffer = integers->buffer;
  replace_input(graph, image, reshaped);
  return true;
}
