/* What a kernel's prepare works with. It states the step's scratch, its packed weights and its
 * stages of work, all once for a plan.
 *
 * Nothing here returns a status. If memory runs out, the builder remembers that and its plan is
 * dropped, so a prepare only has to avoid following a NULL that it is given. */
#pragma once

#include "base/arena.h"
#include "base/engine.h"
#include "kernels/stage.h"

/* The room for packed weights that are kept between runs. Past the second size, the rest is left to
 * the layers that have no quick path without a packing. */
enum { MOST_PACKED_BYTES = 240 << 20, MANY_PACKED_BYTES = 160 << 20 };

/* A block of memory that a step needs besides its operands. */
typedef struct {
  uint64_t bytes;
  /* For packed weights that outlive the run: the slot of the tensor that they are made from, and
   * the words that tell this format from others. Scratch has neither. Such a block starts with a
   * Flag, which must be zero until its stages have filled it. */
  uint32_t source;
  const void* format;
  size_t format_bytes;
  bool is_exempt; /* From MOST_PACKED_BYTES. */
} BufferNeed;

/* The name of a path that a step could take. */
typedef struct PathNote {
  struct PathNote* next;
  const char* name;
  bool taken;
} PathNote;

typedef struct {
  const Engine* engine;
  /* For each operand's slot, the values of a constant, or else NULL. Another run may bind other
   * values, so they may decide speed but no result. */
  const void* const* kept_values;
  /* For each slot, whether it holds weights whose packed copy would crowd others out of the cache.
   */
  const bool* lacks_room;
  Arena* arena;
  bool failed;

  /* Of all the steps so far. The needs get the slots from `first_slot` on. */
  Stage* stages;
  size_t stage_count, stage_capacity;
  BufferNeed* needs;
  size_t need_count, need_capacity;
  uint32_t first_slot;

  /* Of the present step. */
  const Node* node;
  Condition condition; /* Each new stage gets it. */
  bool is_packing;
  PathNote* notes;
} StepBuilder;

static inline bool step_lacks_room(const StepBuilder* step, const Operand* weights) {
  return step->lacks_room != NULL && step->lacks_room[weights->buffer.slot];
}

/* Returns zeroed memory that lives as long as the plan, or NULL. */
void* step_allocate(StepBuilder* step, size_t bytes);

/* Returns a copy in such memory, or NULL. */
const void* step_keep(StepBuilder* step, const void* source, size_t bytes);

#define STEP_KEEP(step, value) step_keep(step, &(value), sizeof(value))

/* Memory in the plan, such as a node's parameters, as a buffer to read. */
static inline Buffer constant_buffer(const void* kept) {
  return (Buffer){NO_SLOT, (uintptr_t)kept};
}

/* Scratch lasts from the step's first stage to its last. Give each array a buffer of its own. */
Buffer step_scratch(StepBuilder* step, uint64_t bytes);
ThreadBuffer step_thread_scratch(StepBuilder* step, uint64_t bytes_each);

/* Adds a stage, whose items threads may share. `item_cycles` is a rough cost. `args` must live as
 * long as the plan. A stage sees all that earlier ones wrote. */
void step_add(StepBuilder* step, RangeFunction* run, const void* args, size_t items,
              uint64_t item_cycles);

/* The same for a function that pays to start each range, and so wants few, long ones. */
void step_add_coarse(StepBuilder* step, RangeFunction* run, const void* args, size_t items,
                     uint64_t item_cycles);

/* Into how many parts work of this length must be cut, so that a read can pause between them. */
size_t step_parts(const StepBuilder* step, uint64_t cycles);

/* Adds a stage whose items may be long, and have to be worked through in order. It runs once for
 * each of step_parts(item_cycles) rounds, and each item does its round_part and keeps its state in
 * a buffer. The stage's condition is looked at before each round. */
void step_add_rounds(StepBuilder* step, RangeFunction* run, const void* args, size_t items,
                     uint64_t item_cycles);

/* The same with a given number of rounds, and the cycles of an item in one of them. */
void step_repeat(StepBuilder* step, RangeFunction* run, const void* args, size_t items,
                 size_t rounds, uint64_t cycles);

/* Adds a stage of one short item. */
void step_add_serial(StepBuilder* step, RangeFunction* run, const void* args, uint64_t cycles);

/* Adds a stage that sets bytes to zero. */
void step_clear(StepBuilder* step, Buffer buffer, uint64_t bytes);

/* Scratch that such a stage has cleared. */
Buffer step_zeros(StepBuilder* step, uint64_t bytes);

/* Packed weights are made from the values of one tensor alone. If that tensor is kept, so are they,
 * and the stages that are added between these two calls run only the first time. */
Buffer step_begin_packing(StepBuilder* step, const Operand* weights, const void* format,
                          size_t format_bytes, uint64_t bytes);
void step_end_packing(StepBuilder* step);

/* Between the two calls, keeps the packing however full the cache is. It has to be much smaller
 * than its tensor. */
void step_exempt_packing(StepBuilder* step);

/* Frees the builder's lists, but not its arena. */
void step_builder_free(StepBuilder* step);
