/* The rule that lets producers write straight into a concat's output. */
#include "planner/rules.h"

/* Fewer channels would make a tail's rows too short to be quick. */
enum { FEWEST_CHANNELS_WITH_TAIL = 32 };

/* The convolution that writes a node's result, if it can leave gaps between the pixels. */
static Node* strided_writer(Node* node, const Operand* part) {
  Node* conv = node->fusion.project != NULL ? node->fusion.project : node;
  if (conv->op != OP_conv || !same_shape(conv->outputs, part)) return NULL;
  const Node* tail = conv->fusion.members;
  for (size_t i = 0; i < conv->fusion.foldable; i++) tail = tail->next_member;
  return tail == NULL || part->dims[part->rank - 1] >= FEWEST_CHANNELS_WITH_TAIL ? conv : NULL;
}

static bool place(Graph* graph, const Node* concat, Operand* part, size_t offset) {
  if (part->slot == NO_SLOT || part->size == 0 || !is_private(graph, part, 1)) return false;
  Step* producer = graph->values[part->slot].producer;
  if (producer == NULL || producer->node->op == OP_concat) return false;
  Operand* result = node_result(producer->node);
  if (producer->node->output_count != 1 || result->dtype != part->dtype) return false;

  const Operand* whole = concat->outputs;
  const int32_t axis = concat->params[0];
  if (dims_product(whole, 0, axis) != 1) {
    Node* conv = axis == whole->rank - 1 ? strided_writer(producer->node, part) : NULL;
    if (conv == NULL) return false;
    conv->fusion.pixel_stride = whole->dims[axis];
  }
  producer->placed = true;
  producer->write_offset = offset * dtype_bytes(whole->dtype);
  result->slot = whole->slot;
  part->slot = NO_SLOT;
  return true;
}

/* Any op can write a part that is contiguous. A convolution can also write some of the channels. */
bool write_into_concat(Graph* graph, Step* step) {
  const Node* concat = step->node;
  if (concat->op != OP_concat) return false;
  bool placed = false;
  size_t offset = 0;
  for (size_t i = 0; i < concat->input_count; i++) {
    Operand* part = &concat->inputs[i];
    placed |= place(graph, concat, part, offset);
    offset += dims_product(part, concat->params[0], part->rank);
  }
  return placed;
}
