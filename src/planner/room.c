#include "planner/room.h"

enum {
  /* Matrices of this size come from memory at each run, whether they are packed or not. */
  MANY_MATRIX_BYTES = 64 << 20,
  FEWEST_BYTES = 64 << 10,
  /* A full cache may be another model's doing, so small layers stay packed then. */
  FEWEST_BYTES_WITH_FULL_CACHE = 1 << 20,
};

/* The weights of a step of that op, if they are constant, or NULL. */
static const Operand* kept_weights(const Graph* graph, const Step* step, OpCode op) {
  if (step->node->op != op) return NULL;
  const Operand* weights = &step->node->inputs[1];
  return graph->values[weights->buffer.slot].constant ? weights : NULL;
}

static Status mark_weights(Graph* graph, OpCode op, uint64_t most_bytes, bool* lacks_room) {
  bool* is_counted = arena_allocate(&graph->work, graph->value_count);
  TRY_ALLOC(is_counted);
  uint64_t total = 0;
  for (const Step* step = graph->ends.next; step != &graph->ends; step = step->next) {
    const Operand* weights = kept_weights(graph, step, op);
    if (weights == NULL || is_counted[weights->buffer.slot]) continue;
    is_counted[weights->buffer.slot] = true;
    total += operand_bytes(weights);
  }
  for (const Step* step = graph->ends.next; step != &graph->ends; step = step->next) {
    const Operand* weights = kept_weights(graph, step, op);
    if (weights == NULL) continue;
    const uint32_t slot = weights->buffer.slot;
    if (total > most_bytes) {
      lacks_room[slot] = operand_bytes(weights) >= FEWEST_BYTES;
    } else if (operand_bytes(weights) >= FEWEST_BYTES_WITH_FULL_CACHE) {
      TRY(graph_reserve_for_rule(graph));
      lacks_room[slot] = !has_room_to_pack(graph, slot);
    }
  }
  return TFX_OK;
}

Status find_crowded_weights(Graph* graph, const bool** lacks_room) {
  bool* flags = arena_allocate(&graph->work, graph->value_count);
  TRY_ALLOC(*lacks_room = flags);
  TRY(mark_weights(graph, OP_matmul, MANY_MATRIX_BYTES, flags));
  return mark_weights(graph, OP_conv, MANY_PACKED_BYTES, flags);
}
