/* Lets the workers compute while the caller still records.
 *
 * A batch that begins as a recent one did is expected to get that one's plan, whose steps start as
 * their inputs appear. They write only to stand-ins. The flush takes these over if the plan is the
 * right one, and if it is not, nothing is lost but time. */
#pragma once

#include "runtime/run.h"

/* For a batch of one record. */
void head_start_expect(const Batch* batch);

/* For each record. It returns as soon as the workers have something to do. */
void head_start_follow(const Batch* batch);

/* Completes the step in progress, if any. Like any step, it advances the cache. */
void head_start_finish_step(void);

/* Ends a head start that has no step in progress. Returns its run, bound to the batch, if it had
 * one with this plan. */
Run* head_start_take(const Plan* plan, const Batch* batch);

void head_start_cancel(void);
