/* A job is ops that are planned and run together: what one read needs, or some unread work.
 *
 * It is planned once its inputs are computed, since a plan depends on them. If a step finds no
 * memory, the job runs all the steps that do not depend on that one, and then fails. It gives back
 * what memory it can, and keeps its ops for another attempt. */
#pragma once

#include "runtime/queued_op.h"
#include "runtime/run.h"

typedef struct Job {
  OpList ops;
  Run* run;    /* NULL until it is planned. */
  size_t goal; /* The step before which the nearest read has its answer, or the end. */
  bool is_awaited;
  bool is_seated; /* It has begun in earnest, and holds its workspace or large temporaries. */
  enum {
    JOB_SOUND,
    JOB_LACKS_INPUT, /* Another job has failed to compute it. */
    JOB_LACKS_MEMORY,
  } fault;
  bool has_failed; /* The attempt with that fault has ended. */
  TfxError error;
  TfxId missing_input;
  bool has_its_inputs, has_tried_workspace;

  /* For the executor. */
  struct Job *older, *newer;
  uint64_t number;
  uint64_t retries_after; /* If not zero, it waits for the jobs up to this number to free memory. */
  bool has_new_request;
} Job;

/* The job that is to compute a tensor, or has just done so; or NULL. */
static inline Job* job_of(const Tensor* tensor) {
  return tensor->writer != NULL ? tensor->writer->list->job : NULL;
}

static inline bool job_is_live(const Job* job) {
  return !job->has_failed && job->ops.first != NULL;
}

/* Returns an input that another job has yet to compute, or NULL. Jobs that have failed do not
 * count. */
const Tensor* job_missing_input(Job* job);

/* Gives a job without missing inputs its run, or makes it fail. */
void job_plan(Job* job);

/* Sets the goal of a planned job anew. */
void job_aim(Job* job);

/* The estimated work of a planned job, from where it stands up to a step. */
uint64_t job_cycles_until(const Job* job, size_t step);

/* Runs the first steps of a planned job if they trade large inputs for small results at little
 * cost.
 */
void job_shrink(Job* job);

/* Seats a planned job and works on it, until it reaches its goal, fails or uses up `*cycles`. */
void job_advance(Job* job, uint32_t* cycles);

/* Gives up the work that is no longer needed. A job that has none left has no ops. */
void job_review(Job* job);

/* Lets a failed job try again. */
void job_revive(Job* job);
