/* A plan bound to tensors. Each unfinished step holds what it reads and writes. */
#pragma once

#include "planner/plan.h"

typedef struct Run {
  struct Run *earlier, *later; /* For the executor. */
  const Plan* plan;
  size_t waiting_steps;
  bool* finished;
  TfxId ids[];
} Run;

/* Binds the plan's first `id_count` slots to these tensors, and the rest to new ones. A new one is
 * claimed if it stands in for a tensor that outlives the batch or predates it. Returns NULL, and
 * changes nothing, when memory runs out. */
Run* run_open(const Plan* plan, const TfxId* ids, size_t id_count);

bool run_has_inputs(const Run* run, size_t index);

/* Whether anything can still read what the step writes. */
bool run_wants(const Run* run, size_t index);

/* As node_start, for a step that has its inputs. */
Status run_start(const Run* run, size_t index);

/* Lets go of the tensors of a step that has run to its end, or never will. */
void run_finish(Run* run, size_t index);

void run_close(Run* run);
