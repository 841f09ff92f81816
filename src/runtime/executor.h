/* Runs plans. Steps that find no memory wait, with their inputs, for the next attempt. */
#pragma once

#include "runtime/run.h"

/* Takes over a run, and closes it after its last step. */
void executor_submit(Run* run);

/* Runs every waiting step that can run. */
Status executor_run(void);

size_t executor_waiting_steps(void);
void executor_reset(void);
