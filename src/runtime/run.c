#include "runtime/run.h"

#include <string.h>

#include "base/memory.h"
#include "planner/describe.h"
#include "runtime/queued_op.h"
#include "runtime/values.h"

/* A released input is freed or overwritten at its last use if it has this size, and this share of
 * the run's peak. A smaller one waits for the end, so that a run that fails can be made again. */
enum { LEAST_USED_UP_BYTES = 1 << 20, USED_UP_SHARE_OF_PEAK = 32 };

/* The first bytes of a packing. */
typedef struct {
  Flag is_filled;
  const Run* filler;
} PackingHeader;

static size_t count_ranges(const void* context, size_t stage, size_t round) {
  const Run* run = context;
  return stage_ranges(&run->plan->stages[stage], round, run->addresses);
}

static uint32_t run_range(const void* context, size_t index, size_t round, size_t range,
                          size_t thread) {
  const Run* run = context;
  const Stage* stage = &run->plan->stages[index];
  stage_run(stage, round, range, run->addresses, thread);
  return stage->range_cycles;
}

Run* run_open(CachedPlan* cached) {
  const Plan* plan = &cached->plan;
  const size_t slots = plan->slot_count;
  const size_t bytes = sizeof(Run) + slots * (sizeof(Binding) + sizeof(void*)) + plan->step_count;
  cached->entry->pins++;
  Run* run = memory_allocate(bytes);
  if (run == NULL) {
    cached->entry->pins--;
    return NULL;
  }
  memset(run, 0, bytes);
  run->cached = cached;
  run->plan = plan;
  run->pool_job = (PoolJob){.count_ranges = count_ranges,
                            .run_range = run_range,
                            .context = run,
                            .threads = plan->threads};
  run->waiting_steps = plan->step_count;
  run->addresses = (void**)(run->bindings + slots);
  run->finished = (bool*)(run->addresses + slots);
  for (size_t slot = 1; plan->step_count != 0 && slot < plan->steps->first_slot; slot++) {
    run->bindings[slot].readers = plan->slots[slot].readers;
    run->bindings[slot].writers = plan->slots[slot].writers;
  }
  return run;
}

void run_bind(Run* run, uint32_t slot, TfxId tensor, uint32_t own_readers) {
  const SlotRole role = run->plan->slots[slot].role;
  run->bindings[slot].tensor = role == INPUT_SLOT || role == OUTPUT_SLOT ? tensor : 0;
  run->bindings[slot].own_readers = own_readers;
}

static bool is_needed_outside(const Binding* binding) {
  return binding->tensor != 0 && tensor_is_needed(tensor_of(binding->tensor), binding->own_readers);
}

/* Returns the block of an input that has met its last step, or NULL if the tensor must keep it. */
static void* use_up_input(Run* run, const Binding* binding) {
  Tensor* tensor = tensor_of(binding->tensor);
  if (is_needed_outside(binding) || tensor->writer != NULL) return NULL;
  if (tensor->bytes < LEAST_USED_UP_BYTES) return NULL;
  if (tensor->bytes < run->plan->peak_bytes / USED_UP_SHARE_OF_PEAK) return NULL;
  run->has_used_up_input = true;
  return tensor_swap_data(tensor, NULL);
}

Status run_allocate_workspace(Run* run) {
  TRY_ALLOC(run->scratch = memory_allocate(run->plan->scratch_bytes));
  TRY_ALLOC(run->temporaries = values_allocate(run->plan->temporary_bytes));
  return TFX_OK;
}

static void free_workspace(Run* run) {
  values_free(run->temporaries, run->plan->temporary_bytes);
  memory_free(run->scratch);
  run->temporaries = run->scratch = NULL;
}

/* Gives back whatever memory the run holds for a slot. */
static void release_slot(Run* run, uint32_t index) {
  const PlanSlot* slot = &run->plan->slots[index];
  Binding* binding = &run->bindings[index];
  if (binding->packing != NULL) binding->packing->pins--;
  if (binding->owns_block && (slot->role == SCRATCH_SLOT || slot->role == PACKING_SLOT)) {
    memory_free(run->addresses[index]);
  } else if (binding->owns_block) {
    values_free(run->addresses[index], (size_t)slot->need.bytes);
  }
  binding->packing = NULL;
  binding->owns_block = false;
  run->addresses[index] = NULL;
}

static void release_step_buffers(Run* run, const PlanStep* step) {
  for (uint32_t slot = step->first_slot; slot != step->end_slot; slot++) release_slot(run, slot);
}

/* Two runs that took turns to fill one packing would undo each other's stages. So while a paused
 * run has yet to fill it, another packs a copy of its own. */
static void* find_packing(Run* run, const BufferNeed* need, Binding* binding) {
  const CacheKey key = {run->bindings[need->source].tensor, need->format, need->format_bytes};
  CacheEntry* entry = cache_find(key);
  const PackingHeader* found = entry != NULL ? entry->value : NULL;
  if (found != NULL && entry->pins != 0 && found->filler != run && !found->is_filled) {
    PackingHeader* copy = memory_allocate(need->bytes);
    binding->owns_block = copy != NULL;
    if (copy != NULL) copy->is_filled = false;
    return copy;
  }
  if (entry == NULL) entry = cache_add_packing(key, need->bytes, need->is_exempt);
  if (entry == NULL) return NULL;
  PackingHeader* header = entry->value;
  if (found == NULL) header->is_filled = false;
  if (entry->pins++ == 0) header->filler = run;
  binding->packing = entry;
  return header;
}

static Status acquire_slot(Run* run, uint32_t index) {
  const PlanSlot* slot = &run->plan->slots[index];
  Binding* binding = &run->bindings[index];
  void** address = &run->addresses[index];
  if (*address != NULL) return TFX_OK;
  if (slot->role == INPUT_SLOT) {
    *address = tensor_of(binding->tensor)->data;
  } else if (slot->role == PACKING_SLOT) {
    *address = find_packing(run, &slot->need, binding);
  } else if (slot->role != OUTPUT_SLOT && run->temporaries != NULL) {
    *address = (slot->role == SCRATCH_SLOT ? run->scratch : run->temporaries) + slot->offset;
  } else {
    const uint64_t bytes = slot->need.bytes;
    *address = slot->role == SCRATCH_SLOT ? memory_allocate(bytes) : values_allocate(bytes);
    binding->owns_block = *address != NULL;
  }
  TRY_ALLOC(*address);
  return TFX_OK;
}

/* Without a workspace, the output takes over the block of an input that dies here. The plan expects
 * that, but an earlier reader may have been passed over, or another run may hold the tensor. */
static void take_over_input(Run* run, const PlanStep* step) {
  const uint32_t from = step->reusable_input, to = step->node->outputs->buffer.slot;
  if (from == NO_SLOT || run->temporaries != NULL || run->addresses[to] != NULL) return;
  Binding* input = &run->bindings[from];
  uint32_t reads = 0;
  for (size_t i = 0; i < step->node->input_count; i++) {
    reads += step->node->inputs[i].buffer.slot == from;
  }
  if (reads != input->readers) return;
  if (input->tensor != 0 && values_can_grow(run->addresses[from])) return;
  if (input->tensor != 0 && use_up_input(run, input) == NULL) return;
  input->owns_block = false;
  run->bindings[to].owns_block = true;
  run->addresses[to] = run->addresses[from];
}

/* The result of an append shares the block of its first input, if that has room. If memory is too
 * short for a block with room, it gets a plain one like any other result. */
static void grow_input(Run* run, const Node* node) {
  const uint32_t from = node->inputs->buffer.slot, to = node->outputs->buffer.slot;
  const PlanSlot* slots = run->plan->slots;
  if (slots[from].role != INPUT_SLOT || slots[to].role != OUTPUT_SLOT) return;
  if (run->addresses[to] != NULL) return;
  run->addresses[to] =
      values_grow(run->addresses[from], operand_bytes(node->inputs), operand_bytes(node->outputs));
  run->bindings[to].owns_block = run->addresses[to] != NULL;
}

static Status acquire_step(Run* run, const PlanStep* step) {
  const Node* node = step->node;
  for (size_t i = 0; i < node->input_count; i++) {
    TRY(acquire_slot(run, node->inputs[i].buffer.slot));
  }
  for (uint32_t slot = step->first_slot; slot != step->end_slot; slot++) {
    TRY(acquire_slot(run, slot));
  }
  take_over_input(run, step);
  if (node->op == OP_append) grow_input(run, node);
  for (size_t i = 0; i < node->output_count; i++) {
    TRY(acquire_slot(run, node->outputs[i].buffer.slot));
  }
  return TFX_OK;
}

bool run_next_has_inputs(const Run* run) {
  const Node* node = run->plan->steps[run->end_started].node;
  for (size_t i = 0; i < node->input_count; i++) {
    const uint32_t slot = node->inputs[i].buffer.slot;
    const Binding* binding = &run->bindings[slot];
    if (run->plan->slots[slot].role == INPUT_SLOT) {
      if (binding->tensor == 0 || !tensor_is_ready(tensor_of(binding->tensor))) return false;
    } else if (binding->writers != 0 && run->temporaries == NULL) {
      return false;
    }
  }
  return true;
}

Status run_start_next(Run* run) {
  const PlanStep* step = &run->plan->steps[run->end_started];
  const Status status = acquire_step(run, step);
  if (status != TFX_OK) {
    release_step_buffers(run, step);
    return status;
  }
  run->end_started++;
  pool_release(&run->pool_job, step->first_stage, step->end_stage);
  return TFX_OK;
}

/* Once it is written, an output's block becomes its tensor's data. */
static void end_write(Run* run, uint32_t slot, bool has_run) {
  Binding* binding = &run->bindings[slot];
  if (--binding->writers != 0 || binding->tensor == 0 || !has_run) return;
  op_publish(tensor_of(binding->tensor), run->addresses[slot]);
  binding->owns_block = false;
}

static void free_if_unused(Run* run, uint32_t slot) {
  const Binding* binding = &run->bindings[slot];
  if (binding->readers + binding->writers != 0) return;
  release_slot(run, slot);
  if (binding->tensor == 0) return;
  Tensor* tensor = tensor_of(binding->tensor);
  if (run->plan->slots[slot].role == INPUT_SLOT) {
    values_free(use_up_input(run, binding), tensor->bytes);
  } else if (!is_needed_outside(binding)) {
    values_free(tensor_swap_data(tensor, NULL), tensor->bytes);
  }
}

/* Lets go of what a step used, when it has run to its end or never will. */
static void finish(Run* run, size_t index, bool has_run) {
  const PlanStep* step = &run->plan->steps[index];
  const Node* node = step->node;
  release_step_buffers(run, step);
  for (size_t i = 0; i < node->output_count; i++) {
    end_write(run, node->outputs[i].buffer.slot, has_run);
    free_if_unused(run, node->outputs[i].buffer.slot);
  }
  for (size_t i = 0; i < node->input_count; i++) {
    run->bindings[node->inputs[i].buffer.slot].readers--;
    free_if_unused(run, node->inputs[i].buffer.slot);
  }
  run->finished[index] = true;
  run->waiting_steps--;
}

bool run_work(Run* run, uint32_t* cycles) {
  const bool is_complete = pool_work(&run->pool_job, cycles);
  const size_t next_stage = pool_next_stage(&run->pool_job);
  while (run->first_started != run->end_started &&
         run->plan->steps[run->first_started].end_stage <= next_stage) {
    finish(run, run->first_started++, true);
  }
  return is_complete;
}

void run_restart(Run* run) {
  pool_cancel(&run->pool_job);
  run->end_started = run->first_started;
  for (uint32_t slot = 1; slot < run->plan->slot_count; slot++) {
    const Binding* binding = &run->bindings[slot];
    if (binding->writers != 0 || binding->readers == 0) release_slot(run, slot);
  }
  free_workspace(run);
}

static bool is_step_needed(const Run* run, size_t step, bool counts_later_steps) {
  const Node* node = run->plan->steps[step].node;
  for (size_t i = 0; !run->finished[step] && i < node->output_count; i++) {
    const Binding* binding = &run->bindings[node->outputs[i].buffer.slot];
    if (is_needed_outside(binding) || (counts_later_steps && binding->readers != 0)) return true;
  }
  return false;
}

bool run_is_needed(const Run* run) {
  for (size_t step = run->plan->step_count; step-- > 0;) {
    if (is_step_needed(run, step, false)) return true;
  }
  return false;
}

void run_abandon_unneeded_steps(Run* run) {
  for (size_t step = run->plan->step_count; step-- > 0;) {
    if (!run->finished[step] && !is_step_needed(run, step, true)) finish(run, step, false);
  }
}

void run_close(Run* run) {
  pool_cancel(&run->pool_job);
  if (run->waiting_steps == 0) describe_times(run->plan);
  for (uint32_t slot = 1; run->waiting_steps != 0 && slot < run->plan->slot_count; slot++) {
    release_slot(run, slot);
  }
  free_workspace(run);
  run->cached->entry->pins--;
  memory_free(run);
}
