#include "planner/plan.h"

#include "planner/describe.h"
#include "planner/rules.h"

typedef struct {
  const Graph* graph;
  PlanStep* step;
} Collector;

/* Counts the reads, and lists them once there is an array for them. */
static void collect_read(Operand* operand, void* context) {
  const Collector* collector = context;
  PlanStep* step = collector->step;
  if (operand->slot == NO_SLOT || collector->graph->values[operand->slot].internal) return;
  if (step->reads != NULL) step->reads[step->read_count] = operand;
  step->read_count++;
}

static Status lower_step(Graph* graph, const Step* from, PlanStep* step) {
  *step = (PlanStep){
      .node = from->node,
      .writes = node_result(from->node),
      .write_count = from->node->output_count,
      .placed = from->placed,
      .write_offset = from->write_offset,
  };
  Collector collector = {graph, step};
  visit_inputs(step->node, collect_read, &collector);
  step->reads = arena_allocate(&graph->arena, step->read_count * sizeof(Operand*));
  TRY_ALLOC(step->reads);
  step->read_count = 0;
  visit_inputs(step->node, collect_read, &collector);
  return TFX_OK;
}

static Status make_plan(Graph* graph, const Batch* batch, Plan* plan) {
  TRY(graph_build(graph, batch));
  TRY(apply_rules(graph));
  *plan = (Plan){
      .record_count = graph->record_count,
      .word_count = batch->word_count,
      .slot_count = batch->slot_count,
      .temporary_count = graph->value_count - batch->slot_count,
      .guards = graph->guards,
  };
  for (const Step* step = graph->ends.next; step != &graph->ends; step = step->next) {
    plan->step_count++;
  }
  const size_t step_bytes = plan->step_count * sizeof(PlanStep);
  const size_t size_bytes = graph->value_count * sizeof(size_t);
  TRY(arena_reserve(&graph->arena, step_bytes + size_bytes));
  plan->steps = arena_take(&graph->arena, step_bytes);
  plan->result_bytes = arena_take(&graph->arena, size_bytes);
  for (size_t i = 0; i < graph->value_count; i++) plan->result_bytes[i] = graph->values[i].bytes;
  PlanStep* lowered = plan->steps;
  for (const Step* step = graph->ends.next; step != &graph->ends; step = step->next) {
    TRY(lower_step(graph, step, lowered++));
  }
  return TFX_OK;
}

static bool guards_hold(const Plan* plan, const Batch* batch) {
  for (const Guard* guard = plan->guards; guard != NULL; guard = guard->next) {
    if (!guard_holds(guard, batch)) return false;
  }
  return true;
}

const Plan* plan_for(const Batch* batch) {
  const CacheKey key = {0, batch->words, (batch->word_count + batch->slot_count) * sizeof(int32_t)};
  CacheEntry* entry = cache_find(key);
  if (entry != NULL && guards_hold(entry->value, batch)) {
    describe_plan(entry->value, true);
    return entry->value;
  }
  if (entry != NULL && entry->pins == 0) cache_remove(entry);

  Graph graph;
  Plan plan;
  const bool made = make_plan(&graph, batch, &plan) == TFX_OK;
  plan.entry = made ? cache_add(key, sizeof plan, graph.arena) : NULL;
  if (plan.entry == NULL) {
    arena_free(&graph.arena);
    return NULL;
  }
  plan.words = (const int32_t*)plan.entry->key;
  *(Plan*)plan.entry->value = plan;
  describe_plan(&plan, false);
  return plan.entry->value;
}

Plan* plan_that_begins_with(const int32_t* words, size_t count) {
  const CacheEntry* entry = cache_find_recent_plan(words, count * sizeof(int32_t));
  return entry != NULL ? entry->value : NULL;
}
