/* Keeps the jobs, oldest first, and knows what each waits for. A job needs only older jobs'
 * results.
 */
#pragma once

#include "runtime/job.h"

/* How often work that blocks looks whether it can stop before its job has ended. */
enum { CYCLES_BETWEEN_LOOKS = 4 << 20 };

/* The number of the latest job. */
uint64_t executor_job_count(void);

/* The oldest job that has not failed, or NULL. */
Job* executor_oldest_live_job(void);

/* Makes a job of the queue's oldest op. Returns NULL if there is none, or no memory. */
Job* executor_submit_oldest(bool may_cut_call);

/* Marks a claimed tensor as awaited, with all that it needs. Failed jobs among them try again. */
Status executor_request(TfxId id);

/* Frees the large inputs of a tensor's job at once if that is cheap, and if other jobs could keep
 * it waiting. */
void executor_shrink(TfxId id);

/* See tfx_tensor_poll. */
Status executor_poll(TfxId id);

/* Plans a live job, if it waits for no other. Returns whether it can be worked on. */
bool executor_prepare(Job* job);

/* Works for about this many cycles on a live job, or on one that it waits for, and returns how many
 * it used. Any job may have ended afterwards. */
uint32_t executor_work(Job* job, uint32_t cycles);

/* Computes a claimed tensor, and only what it needs. */
Status executor_compute(TfxId id);

/* See tfx_flush. */
Status executor_flush(void);

/* Ends the jobs that have nothing left to do. For after a tensor's release. */
void executor_settle(void);

/* The records that wait, and the steps of those that are planned. */
size_t executor_pending_ops(void);

void executor_reset(void);
