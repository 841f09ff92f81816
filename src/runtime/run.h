/* One run of a plan: the tensors and the memory that its slots stand for.
 *
 * A step gets all its memory before it starts, from the calling thread. With the plan's workspace,
 * many steps can be under way at once. Without it, each buffer is a block of its own that lives
 * only as long as it must, and the steps go one at a time and in any order that their inputs allow.
 */
#pragma once

#include "base/pool.h"
#include "runtime/plan_cache.h"

typedef struct {
  TfxId tensor;              /* Of an input or an output, once it is known. The job holds it. */
  uint32_t own_readers;      /* How many of that tensor's readers are the job's. */
  uint32_t readers, writers; /* Among the steps that have not finished. */
  bool owns_block;
  CacheEntry* packing;
} Binding;

typedef struct Run {
  CachedPlan* cached;
  const Plan* plan;
  PoolJob pool_job;
  char *temporaries, *scratch; /* The workspace, or NULL. */
  /* The steps in this range are with the pool. The next to start is at its end. */
  size_t first_started, end_started;
  size_t waiting_steps;
  bool has_used_up_input; /* Its values are gone, so no other run could take this one's place. */
  bool* finished;
  void** addresses;
  Binding bindings[];
} Run;

/* Returns NULL when memory runs out. */
Run* run_open(CachedPlan* cached);

/* Says which tensor a slot stands for. */
void run_bind(Run* run, uint32_t slot, TfxId tensor, uint32_t own_readers);

/* For a plan that has one, while no step is under way. */
Status run_allocate_workspace(Run* run);

/* Whether the next step's inputs are computed, or will be by the steps that have started. */
bool run_next_has_inputs(const Run* run);

/* Gives the next step its memory and hands it to the pool. A failure changes nothing but the
 * memory that its outputs hold. */
Status run_start_next(Run* run);

/* Works on the steps that have started, and finishes those that are complete. Returns false if
 * `*cycles` are used up first. */
bool run_work(Run* run, uint32_t* cycles);

/* Stops the steps that have started, and gives back their memory and the workspace. */
void run_restart(Run* run);

/* Whether anything outside the job needs a result that has not been written. */
bool run_is_needed(const Run* run);

/* Gives up the steps that no needed result depends on. None may be under way. */
void run_abandon_unneeded_steps(Run* run);

/* Stops the run if it has not ended. */
void run_close(Run* run);
