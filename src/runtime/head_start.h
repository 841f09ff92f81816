/* Lets the workers compute while the caller still records.
 *
 * Ops that begin as a recent job did are expected to get that one's plan, whose steps start as
 * their inputs appear. They write to no memory that a tensor has. The next job takes the run over
 * if the plan and the inputs are the right ones, and if they are not, nothing is lost but time. */
#pragma once

#include "runtime/queued_op.h"
#include "runtime/run.h"

/* For each op, once it is the last of the queue. A head start begins only if no job can run. */
void head_start_follow(const QueuedOp* op, bool may_begin);

/* Ends the head start. Returns its run, if that suits the batch that was numbered last. */
Run* head_start_take(const CachedPlan* cached);

void head_start_cancel(void);
