/* A plan says how to compute a batch. It never changes once it is made, and holds no addresses of
 * tensors, so it serves every batch of the same structure. */
#pragma once

#include "kernels/step.h"
#include "planner/batch.h"

typedef enum {
  UNUSED_SLOT,
  INPUT_SLOT,     /* A tensor from before the batch. */
  OUTPUT_SLOT,    /* A result that the caller claims. */
  TEMPORARY_SLOT, /* A result that only later steps read. */
  SCRATCH_SLOT,
  PACKING_SLOT
} SlotRole;

typedef struct {
  SlotRole role;
  uint32_t readers, writers; /* How many operands read and write it. */
  size_t offset;             /* Of a temporary or of scratch, in its part of the workspace. */
  BufferNeed need;
} PlanSlot;

typedef struct {
  const Node* node;
  size_t first_stage, end_stage;
  uint32_t first_slot, end_slot; /* Its scratch and packings. */
  uint32_t reusable_input;       /* The slot of an input that its output may overwrite, if any. */
  uint64_t end_cycles;           /* The estimated work of this step and all earlier ones. */
  const PathNote* notes;
  double* milliseconds; /* For each thread, if the step is timed. */
} PlanStep;

/* A fact about a tensor that a rule or a path relied on. */
typedef struct Guard {
  const struct Guard* next;
  uint32_t slot;
  enum { HAS_BITS, IS_BOUNDED, HAS_ROOM, LACKS_ROOM } kind;
  union {
    int32_t bits;
    float bound;
  };
} Guard;

/* A bit for each row of rules.def. */
typedef uint64_t RuleSet;

typedef struct {
  const PlanStep* steps;
  const Stage* stages;
  const PlanSlot* slots; /* Slot 0 is unused. The batch's slots follow, and then the plan's own. */
  size_t step_count, slot_count, record_count;
  /* If set, the temporaries and the scratch have places in a workspace of these two sizes. */
  bool has_workspace;
  size_t temporary_bytes, scratch_bytes;
  uint64_t peak_bytes; /* Of the results and the released inputs that are alive together. */
  /* So many first steps cheaply turn large released inputs into small results, as a resize does. */
  size_t shrinking_steps;
  const Guard* guards;
  size_t threads;
  uint32_t engine_version;
  RuleSet applied_rules;
} Plan;

static inline uint64_t plan_cycles_before(const Plan* plan, size_t step) {
  return step != 0 ? plan->steps[step - 1].end_cycles : 0;
}

/* The plan lives in the arena, which needs freeing whatever the status. */
Status plan_make(const Batch* batch, Arena* arena, Plan* plan);

/* Whether a plan that was made for a batch with the same words and flags also suits this one. */
bool plan_suits(const Plan* plan, const Batch* batch);
