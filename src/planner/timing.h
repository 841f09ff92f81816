/* Times the steps of a plan, for its text. The counters are all that ever changes in a plan. */
#pragma once

#include "planner/plan.h"

/* Makes the stages of the step that was just prepared add their time to its counters. */
void timing_prepare(StepBuilder* builder, PlanStep* step);

/* The time that all threads together have spent on a step since the last call. */
double timing_take_milliseconds(const PlanStep* step, size_t threads);

/* What a node does, by the definition of its op and not by its path. */
typedef struct {
  double amount;
  bool is_arithmetic; /* If not, it counts the bytes of the operands. */
} Work;

Work work_of(const Node* node);
