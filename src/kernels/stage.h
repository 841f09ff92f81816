/* One loop of a step, cut into ranges. */
#pragma once

#include "base/engine.h"
#include "kernels/task.h"

/* A range is cut to about this many cycles, so that a run can pause every few milliseconds. A
 * kernel whose work can grow large makes its items no dearer, or gives them several rounds. */
enum { LONGEST_RANGE_CYCLES = 4 << 20 };

/* A stage runs only if this word is set, or only if it is zero. One with no flag always runs. */
typedef struct {
  Buffer flag;
  bool if_set;
} Condition;

typedef uint32_t Flag;

typedef struct {
  RangeFunction* run;
  const Node* node;
  const void* args;
  Condition condition;
  size_t items, ranges, rounds;
  uint32_t range_cycles;
  bool tapers; /* Whether each thread's share is one long range and a few short ones. */
} Stage;

/* Sets the ranges of a stage that has its items. This alone decides what is split over threads. */
void stage_split(Stage* stage, uint64_t item_cycles, bool coarse, const Engine* engine);

/* The number of ranges to run, which is zero past the last round, or if the condition fails. */
size_t stage_ranges(const Stage* stage, size_t round, void* const* addresses);

/* The stated cycles of the longest range that has been planned since the last call. */
uint32_t stages_take_longest_range(void);

void stage_run(const Stage* stage, size_t round, size_t range, void* const* addresses,
               size_t thread);
