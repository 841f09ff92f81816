#include "kernels/step.h"

#include <string.h>

#include "base/memory.h"

void* step_allocate(StepBuilder* step, size_t bytes) {
  void* block = arena_allocate(step->arena, bytes);
  step->failed |= block == NULL;
  return block;
}

const void* step_keep(StepBuilder* step, const void* source, size_t bytes) {
  void* block = step_allocate(step, bytes);
  return block != NULL ? memcpy(block, source, bytes) : NULL;
}

static uint32_t add_need(StepBuilder* step, BufferNeed need) {
  BufferNeed* needs =
      memory_reserve(step->needs, &step->need_capacity, step->need_count + 1, sizeof *needs);
  step->failed |= needs == NULL;
  if (needs == NULL) return NO_SLOT;
  step->needs = needs;
  needs[step->need_count] = need;
  return step->first_slot + step->need_count++;
}

Buffer step_scratch(StepBuilder* step, uint64_t bytes) {
  return (Buffer){add_need(step, (BufferNeed){.bytes = bytes}), 0};
}

ThreadBuffer step_thread_scratch(StepBuilder* step, uint64_t bytes_each) {
  const ThreadBuffer buffer = {step_scratch(step, bytes_each).slot};
  for (size_t thread = 1; thread < step->engine->threads; thread++) step_scratch(step, bytes_each);
  return buffer;
}

static void add_stage(StepBuilder* step, Stage stage, uint64_t item_cycles, bool coarse) {
  if (stage.items == 0) return;
  Stage* stages =
      memory_reserve(step->stages, &step->stage_capacity, step->stage_count + 1, sizeof *stages);
  step->failed |= stages == NULL;
  if (stages == NULL) return;
  step->stages = stages;
  stage.node = step->node;
  stage.rounds = max_size(stage.rounds, 1);
  stage.condition = step->condition;
  stage_split(&stage, item_cycles, coarse, step->engine);
  stages[step->stage_count++] = stage;
}

void step_add(StepBuilder* step, RangeFunction* run, const void* args, size_t items,
              uint64_t item_cycles) {
  add_stage(step, (Stage){.run = run, .args = args, .items = items}, item_cycles, false);
}

void step_add_coarse(StepBuilder* step, RangeFunction* run, const void* args, size_t items,
                     uint64_t item_cycles) {
  add_stage(step, (Stage){.run = run, .args = args, .items = items}, item_cycles, true);
}

/* Tests split every op, and so also meet the seams between parts on small inputs. */
size_t step_parts(const StepBuilder* step, uint64_t cycles) {
  const uint64_t parts = 1 + cycles / LONGEST_RANGE_CYCLES + (step->engine->split_every_op ? 2 : 0);
  return parts < INT32_MAX ? (size_t)parts : INT32_MAX;
}

void step_repeat(StepBuilder* step, RangeFunction* run, const void* args, size_t items,
                 size_t rounds, uint64_t cycles) {
  add_stage(step, (Stage){.run = run, .args = args, .items = items, .rounds = rounds}, cycles,
            false);
}

void step_add_rounds(StepBuilder* step, RangeFunction* run, const void* args, size_t items,
                     uint64_t item_cycles) {
  const size_t rounds = step_parts(step, item_cycles);
  step_repeat(step, run, args, items, rounds, item_cycles / rounds);
}

void step_add_serial(StepBuilder* step, RangeFunction* run, const void* args, uint64_t cycles) {
  step_add(step, run, args, 1, cycles);
}

enum { CLEARED_BLOCK = 64 << 10, CLEARED_BYTES_PER_CYCLE = 16 };

typedef struct {
  Buffer buffer;
  size_t bytes;
} Clearing;

static void clear_blocks(const Task* task, size_t begin, size_t end) {
  const Clearing* clearing = task->args;
  const size_t first = begin * CLEARED_BLOCK;
  const size_t bytes = min_size((end - begin) * CLEARED_BLOCK, clearing->bytes - first);
  memset((char*)buffer_data(task, clearing->buffer) + first, 0, bytes);
}

void step_clear(StepBuilder* step, Buffer buffer, uint64_t bytes) {
  const Clearing clearing = {buffer, (size_t)bytes};
  step_add(step, clear_blocks, STEP_KEEP(step, clearing), divide_up(clearing.bytes, CLEARED_BLOCK),
           min_size(clearing.bytes, CLEARED_BLOCK) / CLEARED_BYTES_PER_CYCLE);
}

Buffer step_zeros(StepBuilder* step, uint64_t bytes) {
  const Buffer buffer = step_scratch(step, bytes);
  step_clear(step, buffer, bytes);
  return buffer;
}

/* Within a fallback, which seldom runs, a packing is scratch. */
Buffer step_begin_packing(StepBuilder* step, const Operand* weights, const void* format,
                          size_t format_bytes, uint64_t bytes) {
  const uint32_t source = weights->buffer.slot;
  if (step->condition.flag.slot != NO_SLOT || step->kept_values[source] == NULL) {
    return step_scratch(step, bytes);
  }
  const void* kept = step_keep(step, format, format_bytes);
  const uint32_t slot =
      add_need(step, (BufferNeed){CACHE_LINE + bytes, source, kept, format_bytes, false});
  step->condition = (Condition){{slot, 0}, false};
  step->is_packing = true;
  return (Buffer){slot, CACHE_LINE};
}

void step_exempt_packing(StepBuilder* step) {
  if (!step->is_packing || step->failed) return;
  step->needs[step->condition.flag.slot - step->first_slot].is_exempt = true;
}

static void mark_complete(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  *(Flag*)buffer_data(task, *(const Buffer*)task->args) = true;
}

void step_end_packing(StepBuilder* step) {
  if (!step->is_packing) return;
  step_add_serial(step, mark_complete, STEP_KEEP(step, step->condition.flag), 1);
  step->condition = (Condition){0};
  step->is_packing = false;
}

void step_builder_free(StepBuilder* step) {
  memory_free(step->stages);
  memory_free(step->needs);
}
