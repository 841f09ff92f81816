#include "runtime/backlog.h"

#include "runtime/executor.h"

enum {
  MOST_BYTES = 16 << 20,
  /* A call that is still being recorded is cut only if it passes this by itself. */
  MOST_BYTES_IN_CALL = 64 << 20,
  MOST_EXCUSED_BYTES = 512 << 20,
  /* A record of twenty words takes about a kilobyte, with its part of a plan. */
  BYTES_PER_WORD = 48,
};

static struct {
  uint64_t excused_bytes, excused_jobs;
  /* One input goes free whatever its size, so that a request with a large photo is not held up. */
  uint64_t largest_input;
} backlog;

static uint64_t pending_bytes(void) {
  return tensors_retained_bytes() + ops_word_count() * BYTES_PER_WORD;
}

static uint64_t least(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

void backlog_excuse(void) {
  backlog_reset();
  backlog.excused_bytes = least(pending_bytes(), MOST_EXCUSED_BYTES);
  /* Past the limit, the caller waits for all the jobs. */
  if (backlog.excused_bytes < MOST_EXCUSED_BYTES) backlog.excused_jobs = executor_job_count();
}

void backlog_note_retained(size_t bytes) {
  if (bytes > backlog.largest_input) backlog.largest_input = bytes;
}

/* The oldest job that has not been excused, or else a new one of calls that have ended. */
static Job* finished_work(void) {
  for (Job* job = executor_oldest_live_job(); job != NULL; job = job->newer) {
    if (job->number > backlog.excused_jobs && job_is_live(job)) return job;
  }
  return executor_submit_oldest(false);
}

static uint64_t counted_bytes(void) {
  const uint64_t pending = pending_bytes();
  return pending - least(pending, backlog.excused_bytes + backlog.largest_input);
}

void backlog_relieve(void) {
  const uint64_t pending = pending_bytes();
  backlog.excused_bytes = least(backlog.excused_bytes, pending);
  backlog.largest_input = least(backlog.largest_input, pending - backlog.excused_bytes);
  if (counted_bytes() < MOST_BYTES) return;
  for (Job* job = NULL; counted_bytes() > MOST_BYTES / 2 && (job = finished_work()) != NULL;) {
    executor_work(job, CYCLES_BETWEEN_LOOKS);
  }
  if (counted_bytes() < MOST_BYTES_IN_CALL) return;
  while (counted_bytes() > MOST_BYTES_IN_CALL / 2) {
    Job* job = finished_work();
    if (job == NULL) job = executor_submit_oldest(true);
    if (job != NULL) {
      executor_work(job, CYCLES_BETWEEN_LOOKS);
    } else {
      /* What is left is held by jobs that have failed, or that reads are waiting for. */
      backlog.excused_bytes = pending_bytes();
    }
  }
}

void backlog_reset(void) {
  backlog = (__typeof__(backlog)){0};
}
