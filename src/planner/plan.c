#include "planner/plan.h"

#include "kernels/kernels.h"
#include "planner/footprint.h"
#include "planner/room.h"
#include "planner/rules.h"
#include "planner/timing.h"
#include "planner/workspace.h"

/* Gives the slots of the graph's values their roles. */
static void count_uses(const Graph* graph, PlanSlot* slots) {
  for (const Step* step = graph->ends.next; step != &graph->ends; step = step->next) {
    const Node* node = step->node;
    for (size_t i = 0; i < node->input_count; i++) slots[node->inputs[i].buffer.slot].readers++;
    for (size_t i = 0; i < node->output_count; i++) slots[node->outputs[i].buffer.slot].writers++;
  }
  for (size_t index = 1; index < graph->value_count; index++) {
    PlanSlot* slot = &slots[index];
    slot->need.bytes = graph->values[index].bytes;
    if (slot->writers != 0) {
      slot->role = graph->values[index].claimed ? OUTPUT_SLOT : TEMPORARY_SLOT;
    } else if (slot->readers != 0) {
      slot->role = INPUT_SLOT;
    }
  }
}

/* An input of the output's size that this step is the last to read, and reads under one dtype. */
static uint32_t find_reusable_input(const Graph* graph, const Node* node) {
  const Operand* out = node->outputs;
  if (!(ops[node->op].traits & WORKS_IN_PLACE)) return NO_SLOT;
  for (const Operand* input = node->inputs; input != node->inputs + node->input_count; input++) {
    if (input->size != out->size || operand_bytes(input) != operand_bytes(out)) continue;
    if (is_private(graph, input, uses_within(node, input))) return input->buffer.slot;
  }
  return NO_SLOT;
}

static void prepare_step(Graph* graph, StepBuilder* builder, const Node* node, PlanStep* step) {
  *step = (PlanStep){.node = node,
                     .first_stage = builder->stage_count,
                     .first_slot = builder->first_slot + builder->need_count,
                     .reusable_input = find_reusable_input(graph, node)};
  node_prepare(builder, node);
  step->end_stage = builder->stage_count;
  step->end_slot = builder->first_slot + builder->need_count;
  step->notes = builder->notes;
  if (builder->engine->times_steps) timing_prepare(builder, step);
  /* From here on, a value's uses count only the steps that are still to come. */
  forget_uses(graph, node);
}

static const void** find_kept_values(Graph* graph) {
  const void** values =
      (const void**)arena_allocate(&graph->work, graph->value_count * sizeof(void*));
  for (uint32_t slot = 1; values != NULL && slot < graph->value_count; slot++) {
    if (graph->values[slot].constant) values[slot] = graph->batch->values(slot);
  }
  return values;
}

static Status prepare_steps(Graph* graph, StepBuilder* builder, Plan* plan) {
  for (const Step* step = graph->ends.next; step != &graph->ends; step = step->next) {
    plan->step_count++;
  }
  PlanStep* steps = arena_allocate(graph->arena, plan->step_count * sizeof *steps);
  TRY_ALLOC(plan->steps = steps);
  TRY_ALLOC(builder->kept_values = find_kept_values(graph));
  TRY(find_crowded_weights(graph, &builder->lacks_room));
  for (const Step* step = graph->ends.next; step != &graph->ends; step = step->next) {
    prepare_step(graph, builder, step->node, steps++);
    if (builder->failed) return TFX_OUT_OF_MEMORY;
  }
  Stage* stages = arena_allocate(graph->arena, builder->stage_count * sizeof *stages);
  TRY_ALLOC(plan->stages = stages);
  for (size_t i = 0; i < builder->stage_count; i++) stages[i] = builder->stages[i];
  return TFX_OK;
}

static Status assign_slots(Graph* graph, const StepBuilder* builder, Plan* plan) {
  plan->slot_count = builder->first_slot + builder->need_count;
  PlanSlot* slots = arena_allocate(graph->arena, plan->slot_count * sizeof *slots);
  TRY_ALLOC(plan->slots = slots);
  count_uses(graph, slots);
  for (size_t i = 0; i < builder->need_count; i++) {
    const BufferNeed need = builder->needs[i];
    slots[builder->first_slot + i] =
        (PlanSlot){.role = need.source != NO_SLOT ? PACKING_SLOT : SCRATCH_SLOT, .need = need};
  }
  const bool is_allowed = engine_allows(builder->engine, "workspace");
  return is_allowed ? lay_out_workspace(plan, slots, &graph->work) : TFX_OK;
}

static Status plan_graph(Graph* graph, StepBuilder* builder, Plan* plan) {
  TRY(graph_build(graph));
  TRY(apply_rules(graph, &plan->applied_rules));
  plan->record_count = graph->record_count;
  builder->first_slot = graph->value_count;
  TRY(prepare_steps(graph, builder, plan));
  plan->guards = graph->guards;
  TRY(assign_slots(graph, builder, plan));
  return measure_footprint(plan, (PlanStep*)plan->steps, graph->batch, &graph->work);
}

Status plan_make(const Batch* batch, Arena* arena, Plan* plan) {
  const Engine* engine = engine_facts();
  Graph graph = {.batch = batch, .engine = engine, .arena = arena};
  StepBuilder builder = {.engine = engine, .arena = arena};
  *plan = (Plan){.threads = engine->threads, .engine_version = engine->version};
  const Status status = plan_graph(&graph, &builder, plan);
  step_builder_free(&builder);
  arena_free(&graph.work);
  return status;
}

bool plan_suits(const Plan* plan, const Batch* batch) {
  for (const Guard* guard = plan->guards; guard != NULL; guard = guard->next) {
    if (!guard_holds(guard, batch)) return false;
  }
  return plan->engine_version == engine_facts()->version;
}
