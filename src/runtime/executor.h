/* Runs plans. Steps that find no memory wait, with their inputs, for the next attempt. */
#pragma once

#include "planner/plan.h"

/* Binds a plan to the batch's tensors. Nothing changes if it fails. */
Status executor_submit(const Plan* plan, const Batch* batch);

/* Runs every waiting step that can run. */
Status executor_run(void);

size_t executor_waiting_steps(void);
void executor_reset(void);
