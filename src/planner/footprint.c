#include "planner/footprint.h"

/* Shrinking holds up the caller, so it may cost only a few times what the upload did, and it ends
 * once a small share of the inputs is left. */
enum { SHRINKING_CYCLES_PER_BYTE = 2, SMALL_ENOUGH_SHARE = 16 };

/* A packing is made only once, and a fallback seldom runs. */
static uint64_t usual_cycles(const Plan* plan, const PlanStep* step) {
  uint64_t cycles = 1;
  for (size_t index = step->first_stage; index != step->end_stage; index++) {
    const Stage* stage = &plan->stages[index];
    if (stage->condition.if_set || plan->slots[stage->condition.flag.slot].role == PACKING_SLOT)
      continue;
    cycles += (uint64_t)stage->rounds * stage->ranges * stage->range_cycles;
  }
  return cycles;
}

static bool is_released_input(const Plan* plan, const Batch* batch, uint32_t slot) {
  return plan->slots[slot].role == INPUT_SLOT && !(slot_flags(batch, slot) & SLOT_CLAIMED);
}

/* Counts the readers of each slot, and returns the size of the released inputs. */
static uint64_t count_readers(const Plan* plan, const Batch* batch, uint32_t* readers) {
  uint64_t bytes = 0;
  for (const PlanStep* step = plan->steps; step != plan->steps + plan->step_count; step++) {
    for (size_t i = 0; i < step->node->input_count; i++) {
      const Operand* input = &step->node->inputs[i];
      const uint32_t slot = input->buffer.slot;
      if (readers[slot]++ == 0 && is_released_input(plan, batch, slot))
        bytes += operand_bytes(input);
    }
  }
  return bytes;
}

Status measure_footprint(Plan* plan, PlanStep* steps, const Batch* batch, Arena* work) {
  uint32_t* readers = arena_allocate(work, plan->slot_count * sizeof *readers);
  TRY_ALLOC(readers);
  const uint64_t released = count_readers(plan, batch, readers);
  uint64_t live = released, least_live = released / 2, cycles = 0;
  for (size_t index = 0; index < plan->step_count; index++) {
    const Node* node = steps[index].node;
    steps[index].end_cycles = cycles += usual_cycles(plan, &steps[index]);
    for (size_t i = 0; i < node->output_count; i++) live += operand_bytes(&node->outputs[i]);
    if (live > plan->peak_bytes) plan->peak_bytes = live;
    for (size_t i = 0; i < node->input_count; i++) {
      const uint32_t slot = node->inputs[i].buffer.slot;
      if (--readers[slot] != 0) continue;
      if (plan->slots[slot].role == TEMPORARY_SLOT || is_released_input(plan, batch, slot))
        live -= operand_bytes(&node->inputs[i]);
    }
    /* A later step that saves little more is not worth its time. */
    if (live < least_live && cycles <= released * SHRINKING_CYCLES_PER_BYTE) {
      least_live = live > released / SMALL_ENOUGH_SHARE ? live / 2 : 0;
      plan->shrinking_steps = index + 1;
    }
  }
  return TFX_OK;
}
