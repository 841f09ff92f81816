#include "runtime/turns.h"

#include "runtime/executor.h"
#include "runtime/queue.h"

enum {
  /* A job overtakes those that have begun only if they all have this many times its work left. */
  OVERTAKING_RATIO = 4,
  /* About a slice. Changing jobs more often would keep driving their weights out of the cache. */
  TURN_CYCLES = 12 << 20,
  /* Unread work that has waited for so many turns of the caller's counts as awaited. */
  MOST_TURNS_UNREAD = 256,
  /* What it costs to look at a job. Looking on is pointless once that outweighs the best so far. */
  CYCLES_PER_LOOK = 256,
};

static struct {
  int64_t lead; /* How many more cycles the nearest jobs have had than the oldest ones. */
  bool is_for_oldest;
} turn;

static uint32_t age_of(const OpList* ops) {
  return ops->first != NULL ? queue_turns_since(ops->first->turn) : 0;
}

static bool is_urgent(const Job* job) {
  return job_is_live(job) && (job->is_awaited || age_of(&job->ops) > MOST_TURNS_UNREAD);
}

typedef struct {
  Job* job;
  uint64_t cycles;
} Candidate;

/* Returns NULL if no job can be worked on. */
static Job* nearest_job(Job* oldest) {
  Candidate begun = {NULL, UINT64_MAX}, waiting = begun;
  uint64_t looked = 0;
  for (Job* job = oldest; job != NULL && looked < begun.cycles && looked < waiting.cycles;
       job = job->newer, looked += CYCLES_PER_LOOK) {
    if (!is_urgent(job) || !executor_prepare(job)) continue;
    Candidate* best = job->is_seated || job == oldest ? &begun : &waiting;
    const uint64_t cycles = job_cycles_until(job, job->goal);
    if (cycles < best->cycles) *best = (Candidate){job, cycles};
  }
  return waiting.cycles < begun.cycles / OVERTAKING_RATIO ? waiting.job : begun.job;
}

static void serve_reads(Job* oldest, uint32_t cycles) {
  if (turn.lead >= TURN_CYCLES) turn.is_for_oldest = true;
  if (turn.lead <= 0) turn = (__typeof__(turn)){0};
  Job* nearest = turn.is_for_oldest ? oldest : nearest_job(oldest);
  if (nearest != NULL && nearest != oldest) {
    turn.lead += executor_work(nearest, cycles);
  } else if (is_urgent(oldest)) {
    turn.lead -= executor_work(oldest, cycles);
  }
  executor_settle();
}

Status turns_advance(uint32_t cycles) {
  queue_end_turn();
  if (executor_oldest_live_job() == NULL || age_of(queue_ops()) > MOST_TURNS_UNREAD) {
    executor_submit_oldest(true);
  }
  Job* job = executor_oldest_live_job();
  if (job == NULL) return TFX_OK;
  Job* urgent = job;
  while (urgent != NULL && !is_urgent(urgent)) urgent = urgent->newer;
  if (urgent != NULL) {
    serve_reads(urgent, cycles);
  } else {
    executor_work(job, cycles);
  }
  return executor_oldest_live_job() != NULL || queue_ops()->first != NULL ? TFX_UNFINISHED : TFX_OK;
}

uint32_t turns_of_backlog(void) {
  const Job* job = executor_oldest_live_job();
  return age_of(job != NULL ? &job->ops : queue_ops());
}
