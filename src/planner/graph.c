#include "planner/graph.h"

#include <string.h>

#include "ir/record.h"

/* The most that a rule takes: the operands of three nodes with full expressions, and a fused node.
 */
enum {
  RULE_BYTES = 3 * (MOST_INSTRUCTIONS * MAX_ARITY + 2) * sizeof(Operand) + 2 * sizeof(SeparableNode)
};

static void link_before(Step* step, Step* place) {
  step->previous = place->previous;
  step->next = place;
  place->previous->next = step;
  place->previous = step;
}

static void remove_step(Step* step) {
  step->previous->next = step->next;
  step->next->previous = step->previous;
}

void move_before(Step* step, Step* place) {
  remove_step(step);
  link_before(step, place);
}

static Status add_step(Graph* graph, const int32_t* record, size_t count, Step* step) {
  Node* node =
      arena_allocate(graph->arena, sizeof(Node) + record_operand_count(record) * sizeof(Operand));
  TRY_ALLOC(node);
  TRY(record_decode(record, count, (Operand*)(node + 1), node));
  *step = (Step){.node = node};
  link_before(step, &graph->ends);
  for (size_t i = 0; i < node->input_count; i++) graph->values[node->inputs[i].buffer.slot].uses++;
  for (size_t i = 0; i < node->output_count; i++) {
    Value* value = &graph->values[node->outputs[i].buffer.slot];
    value->producer = step;
    value->bytes = operand_bytes(&node->outputs[i]);
  }
  return TFX_OK;
}

Status graph_build(Graph* graph) {
  const Batch* batch = graph->batch;
  graph->ends.previous = graph->ends.next = &graph->ends;
  for (size_t at = 0; at < batch->word_count; at += 1 + batch->words[at]) graph->record_count++;
  graph->value_count = 1 + batch->slot_count;
  graph->value_capacity = graph->value_count + graph->record_count;
  TRY_ALLOC(graph->values = arena_allocate(&graph->work, graph->value_capacity * sizeof(Value)));
  for (uint32_t slot = 1; slot <= batch->slot_count; slot++) {
    const int32_t flags = slot_flags(batch, slot);
    graph->values[slot] = (Value){.claimed = flags & SLOT_CLAIMED,
                                  .ready = flags & SLOT_READY,
                                  .constant = flags & SLOT_CONSTANT};
  }
  Step* steps = arena_allocate(&graph->work, graph->record_count * sizeof(Step));
  TRY_ALLOC(steps);
  int32_t* words = arena_allocate(graph->arena, batch->word_count * sizeof(int32_t));
  TRY_ALLOC(words);
  memcpy(words, batch->words, batch->word_count * sizeof(int32_t));
  for (size_t at = 0; at < batch->word_count; at += 1 + words[at]) {
    TRY(add_step(graph, words + at + 1, words[at], steps++));
  }
  return TFX_OK;
}

Status graph_reserve_for_rule(Graph* graph) {
  if (graph->value_count == graph->value_capacity) {
    Value* values = arena_allocate(&graph->work, graph->value_capacity * 2 * sizeof(Value));
    TRY_ALLOC(values);
    graph->values = memcpy(values, graph->values, graph->value_count * sizeof(Value));
    graph->value_capacity *= 2;
  }
  return arena_reserve(graph->arena, RULE_BYTES);
}

void* graph_take(Graph* graph, size_t bytes) {
  return arena_take(graph->arena, bytes);
}

Step* producer_of(const Graph* graph, const Operand* operand, OpCode op) {
  Step* step = graph->values[operand->buffer.slot].producer;
  if (step == NULL || step->node->op != op) return NULL;
  return step->node->outputs->dtype == operand->dtype ? step : NULL;
}

Step* producer_with_shape(const Graph* graph, const Operand* operand, OpCode op) {
  Step* step = producer_of(graph, operand, op);
  return step != NULL && same_shape(step->node->outputs, operand) ? step : NULL;
}

bool is_private(const Graph* graph, const Operand* operand, uint32_t uses) {
  const Value* value = &graph->values[operand->buffer.slot];
  return !value->claimed && value->uses == uses;
}

uint32_t uses_within(const Node* node, const Operand* operand) {
  uint32_t count = 0;
  for (const Operand* input = node->inputs; input != node->inputs + node->input_count; input++) {
    count += input->buffer.slot == operand->buffer.slot && input->dtype == operand->dtype;
  }
  return count;
}

static bool is_ready_float(const Graph* graph, const Operand* operand) {
  return operand->dtype == TFX_FLOAT32 && graph->values[operand->buffer.slot].ready;
}

static void add_guard(Graph* graph, Guard guard) {
  guard.next = graph->guards;
  graph->guards = memcpy(graph_take(graph, sizeof guard), &guard, sizeof guard);
}

bool known_scalar(Graph* graph, const Operand* operand, float* value) {
  if (operand->size != 1 || !is_ready_float(graph, operand)) return false;
  const Constant* scalar = graph->batch->values(operand->buffer.slot);
  *value = scalar->f32;
  add_guard(graph, (Guard){.slot = operand->buffer.slot, .kind = HAS_BITS, .bits = scalar->i32});
  return true;
}

bool known_bounded(Graph* graph, const Operand* operand, float largest_magnitude) {
  const Guard guard = {
      .slot = operand->buffer.slot, .kind = IS_BOUNDED, .bound = largest_magnitude};
  if (!is_ready_float(graph, operand) || !guard_holds(&guard, graph->batch)) return false;
  add_guard(graph, guard);
  return true;
}

bool has_room_to_pack(Graph* graph, uint32_t slot) {
  const bool has_room = graph->batch->has_room(slot);
  add_guard(graph, (Guard){.slot = slot, .kind = has_room ? HAS_ROOM : LACKS_ROOM});
  return has_room;
}

bool guard_holds(const Guard* guard, const Batch* batch) {
  if (guard->kind >= HAS_ROOM) return batch->has_room(guard->slot) == (guard->kind == HAS_ROOM);
  if (guard->kind == IS_BOUNDED) return batch->largest_magnitude(guard->slot) <= guard->bound;
  return *(const int32_t*)batch->values(guard->slot) == guard->bits;
}

void replace_input(Graph* graph, Operand* input, Operand replacement) {
  graph->values[input->buffer.slot].uses--;
  graph->values[replacement.buffer.slot].uses++;
  *input = replacement;
}

void replace_inputs(Graph* graph, Node* node, const Operand* inputs, size_t count) {
  forget_uses(graph, node);
  for (size_t i = 0; i < count; i++) graph->values[inputs[i].buffer.slot].uses++;
  const size_t bytes = count * sizeof(Operand);
  node->inputs = memcpy(graph_take(graph, bytes), inputs, bytes);
  node->input_count = count;
}

int32_t* edit_params(Graph* graph, Node* node) {
  const size_t bytes = node->param_count * sizeof(int32_t);
  int32_t* params = memcpy(graph_take(graph, bytes), node->params, bytes);
  node->params = params;
  return params;
}

int32_t* new_dims(Graph* graph, Operand* operand, int32_t rank) {
  int32_t* dims = graph_take(graph, rank * sizeof(int32_t));
  operand->dims = dims;
  operand->rank = rank;
  return dims;
}

void make_temporary(Graph* graph, Step* step) {
  Operand* output = step->node->outputs;
  output->buffer.slot = graph->value_count++;
  graph->values[output->buffer.slot] = (Value){.producer = step, .bytes = operand_bytes(output)};
}

void merge_steps(Graph* graph, Step* first, const Operand* joint, Step* second, Node* merged) {
  graph->values[joint->buffer.slot].producer = NULL;
  remove_step(first);
  if (merged->label == 0) merged->label = second->node->label;
  second->node = merged;
}

void forget_uses(Graph* graph, const Node* node) {
  for (size_t i = 0; i < node->input_count; i++) graph->values[node->inputs[i].buffer.slot].uses--;
}

void drop_unread(Graph* graph) {
  for (Step* step = graph->ends.previous; step != &graph->ends; step = step->previous) {
    const Operand* results = step->node->outputs;
    bool read = false;
    for (size_t i = 0; i < step->node->output_count; i++)
      read |= !is_private(graph, results + i, 0);
    if (read) continue;
    forget_uses(graph, step->node);
    remove_step(step);
  }
}
