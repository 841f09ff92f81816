#include "runtime/tiny_ops.h"

#include "base/memory.h"
#include "kernels/kernels.h"
#include "runtime/tensor.h"

enum { MOST_ELEMENTS = 8 };

bool is_tiny_and_ready(const Node* node) {
  for (size_t i = 0; i < node->input_count; i++) {
    const Operand* input = &node->inputs[i];
    if (input->size > MOST_ELEMENTS || !tensor_is_ready(tensor_of(input->buffer.slot)))
      return false;
  }
  return node->output_count == 1 && node->outputs->size <= MOST_ELEMENTS;
}

static Status run_stages(const StepBuilder* step, void** addresses) {
  for (size_t i = 0; i < step->need_count; i++) {
    TRY_ALLOC(addresses[step->first_slot + i] = memory_allocate(step->needs[i].bytes));
  }
  for (size_t i = 0; i < step->stage_count; i++) {
    const Stage* stage = &step->stages[i];
    for (size_t round = 0; stage_ranges(stage, round, addresses) != 0; round++) {
      for (size_t range = 0; range < stage->ranges; range++)
        stage_run(stage, round, range, addresses, 0);
    }
  }
  return TFX_OK;
}

static Status prepare_and_run(StepBuilder* step, const Node* node, void* result) {
  step->first_slot = node->input_count + 2;
  TRY_ALLOC(step->kept_values = step_allocate(step, step->first_slot * sizeof(void*)));
  for (size_t i = 0; i < node->input_count; i++) {
    node->inputs[i].data = tensor_of(node->inputs[i].buffer.slot)->data;
    node->inputs[i].buffer.slot = i + 2;
  }
  node->outputs->buffer.slot = 1;
  node_prepare(step, node);
  void** addresses =
      (void**)step_allocate(step, (step->first_slot + step->need_count) * sizeof(void*));
  if (step->failed) return TFX_OUT_OF_MEMORY;
  addresses[1] = result;
  for (size_t i = 0; i < node->input_count; i++) addresses[i + 2] = node->inputs[i].data;
  const Status status = run_stages(step, addresses);
  for (size_t i = 0; i < step->need_count; i++) memory_free(addresses[step->first_slot + i]);
  return status;
}

Status run_tiny(const Node* node, void* result) {
  Engine alone = *engine_facts();
  alone.threads = 1;
  Arena arena = {0};
  StepBuilder step = {.engine = &alone, .arena = &arena};
  const Status status = prepare_and_run(&step, node, result);
  step_builder_free(&step);
  arena_free(&arena);
  return status;
}
