#include "runtime/executor.h"

#include "base/memory.h"
#include "runtime/head_start.h"
#include "runtime/queue.h"

enum {
  /* So many jobs at most hold a workspace, or temporaries in its place. */
  MOST_SEATS = 5,
  /* Below this, other work has too little to free for a failed job to wait for it. */
  LEAST_BYTES_TO_WAIT_FOR = 1 << 20,
  /* So many calls of this size in one job are taken for the steps of a loop. */
  LEAST_LOOP_STEPS = 3,
  LEAST_STEP_RECORDS = 16,
};

static struct {
  Job *oldest, *newest;
  uint64_t count;
  uint32_t failures;
  TfxError last_failure;
} jobs;

uint64_t executor_job_count(void) {
  return jobs.count;
}

Job* executor_oldest_live_job(void) {
  Job* job = jobs.oldest;
  while (job != NULL && !job_is_live(job)) job = job->newer;
  return job;
}

static Job* add_job(void) {
  Job* job = memory_allocate(sizeof *job);
  if (job == NULL) return NULL;
  *job = (Job){.ops.job = job, .older = jobs.newest, .number = ++jobs.count};
  *(jobs.newest != NULL ? &jobs.newest->newer : &jobs.oldest) = job;
  jobs.newest = job;
  return job;
}

static void remove_job(Job* job) {
  *(job->older != NULL ? &job->older->newer : &jobs.oldest) = job->newer;
  *(job->newer != NULL ? &job->newer->older : &jobs.newest) = job->older;
  memory_free(job);
}

/* Returns the op after the last of this op's call, and whether the call is as large as a step. */
static QueuedOp* end_of_call(QueuedOp* op, bool* is_step) {
  size_t records = 0;
  for (const uint64_t call = op->call; op != NULL && op->call == call; op = op->later) {
    records += op->record_count;
  }
  *is_step = records >= LEAST_STEP_RECORDS;
  return op;
}

/* Gives each step of an unread loop, such as a training run, a job of its own. They then share one
 * plan, where together they would need a new one for each length of the loop. */
static void split_loop(Job* whole) {
  size_t steps = 0;
  bool is_step = false;
  if (whole->ops.first->call == whole->ops.last->call) return;
  for (QueuedOp* op = whole->ops.first; op != NULL; steps += is_step)
    op = end_of_call(op, &is_step);
  if (steps < LEAST_LOOP_STEPS) return;
  Job* job = whole;
  for (QueuedOp* op = end_of_call(whole->ops.first, &is_step); op != NULL;) {
    const QueuedOp* end = end_of_call(op, &is_step);
    Job* next = is_step ? add_job() : NULL;
    if (next != NULL) job = next;
    for (QueuedOp* later = NULL; op != end; op = later) {
      later = op->later;
      if (job != whole) op_move(op, &job->ops);
    }
  }
}

Job* executor_submit_oldest(bool may_cut_call) {
  if (may_cut_call ? queue_ops()->first == NULL : !queue_has_finished_call()) return NULL;
  Job* job = add_job();
  if (job == NULL) return NULL;
  queue_take_oldest(may_cut_call, &job->ops);
  split_loop(job);
  return job;
}

void executor_settle(void) {
  while (ops_take_change()) {
    for (Job *job = jobs.newest, *older = NULL; job != NULL; job = older) {
      older = job->older;
      if (job->ops.has_changed) job_review(job);
      if (job->ops.first == NULL) remove_job(job);
    }
  }
  if (queue_ops()->first == NULL && jobs.oldest == NULL) head_start_cancel();
}

/* Returns whether its job had no new request before. */
static bool await_tensor(Tensor* tensor) {
  Job* job = job_of(tensor);
  const bool is_first = !job->has_new_request;
  tensor->is_awaited = job->has_new_request = true;
  return is_first;
}

/* Returns how many older jobs it has passed the request on to. */
static size_t take_request(Job* job) {
  size_t passed_on = 0;
  if (job->has_failed) job_revive(job);
  for (const QueuedOp* op = job->ops.first; op != NULL && !job->has_its_inputs; op = op->later) {
    for (size_t i = 0; i < op->input_count; i++) {
      Tensor* input = op_input(op, i);
      if (tensor_is_ready(input) || job_of(input) == NULL || job_of(input) == job) continue;
      if (!input->is_awaited || job_of(input)->has_failed) passed_on += await_tensor(input);
    }
  }
  job->has_new_request = false;
  job->is_awaited = true;
  if (job->run != NULL) job_aim(job);
  return passed_on;
}

Status executor_request(TfxId id) {
  if (tensor_is_ready(tensor_of(id))) return TFX_OK;
  if (is_in_queue(tensor_of(id))) {
    Job* job = add_job();
    TRY_ALLOC(job);
    queue_take_for(tensor_of(id), &job->ops);
    split_loop(job);
  }
  size_t open_requests = await_tensor(tensor_of(id));
  for (Job* job = job_of(tensor_of(id)); open_requests != 0; job = job->older) {
    if (job->has_new_request) open_requests += take_request(job) - 1;
  }
  return TFX_OK;
}

Status executor_poll(TfxId id) {
  const Tensor* tensor = tensor_of(id);
  const Job* job = job_of(tensor);
  const bool has_failed = job != NULL && job->has_failed;
  if (tensor_is_ready(tensor)) return tensor->is_awaited && !has_failed ? TFX_UNFINISHED : TFX_OK;
  return has_failed ? set_error(TFX_OUT_OF_MEMORY, job->error) : TFX_UNFINISHED;
}

/* A job that has to go on before this one can, or NULL. */
static Job* blocker_of(Job* job) {
  const Tensor* input = job_missing_input(job);
  if (input != NULL) return job_of(input);
  if (job->retries_after == 0 || job->is_seated) return NULL;
  for (Job* other = jobs.oldest; other && other->number <= job->retries_after;
       other = other->newer) {
    const bool waits_too = other->retries_after != 0 && !other->is_seated;
    if (job_is_live(other) && !waits_too && job_missing_input(other) == NULL) return other;
  }
  return NULL;
}

/* A lack of memory may be the doing of other work, so a job tries once more when that has ended. */
static void after_failure(Job* job) {
  const bool retains = tensors_retained_bytes() >= LEAST_BYTES_TO_WAIT_FOR;
  bool may_get_room = false;
  if (job->fault == JOB_LACKS_MEMORY && job->retries_after == 0) {
    while (retains && executor_submit_oldest(false) != NULL) continue;
    for (const Job* other = jobs.oldest; other != NULL; other = other->newer) {
      may_get_room |= job_is_live(other) && (retains || other->is_seated);
    }
  }
  job->retries_after = may_get_room ? jobs.count : 0;
  if (may_get_room) {
    job_revive(job);
  } else {
    jobs.failures++;
    jobs.last_failure = job->error;
  }
}

bool executor_prepare(Job* job) {
  if (blocker_of(job) != NULL) return false;
  job_plan(job);
  if (!job->has_failed) return true;
  after_failure(job);
  return false;
}

void executor_shrink(TfxId id) {
  Job* job = job_of(tensor_of(id));
  if (job == NULL || !job_is_live(job)) return;
  if (job != executor_oldest_live_job() && executor_prepare(job)) job_shrink(job);
  executor_settle();
}

/* If no seat is free for the job, returns the one that will give its seat up first. */
static Job* with_seat(Job* job) {
  size_t seats = 0;
  Job* nearest = NULL;
  uint64_t least = UINT64_MAX;
  for (Job* other = jobs.oldest; other != NULL && !job->is_seated; other = other->newer) {
    if (!other->is_seated) continue;
    seats++;
    const uint64_t cycles = job_cycles_until(other, other->run->plan->step_count);
    if (cycles < least) least = cycles, nearest = other;
  }
  return seats >= MOST_SEATS ? nearest : job;
}

uint32_t executor_work(Job* job, uint32_t cycles) {
  for (Job* blocker = job; blocker != NULL; blocker = blocker_of(job)) job = blocker;
  uint32_t left = cycles;
  if (executor_prepare(job)) {
    job = with_seat(job);
    job_advance(job, &left);
    if (job->has_failed) after_failure(job);
  }
  executor_settle();
  return cycles - left;
}

Status executor_compute(TfxId id) {
  if (tensor_is_ready(tensor_of(id))) return TFX_OK;
  TRY(executor_request(id));
  Status status = TFX_UNFINISHED;
  while (status == TFX_UNFINISHED) {
    executor_work(job_of(tensor_of(id)), CYCLES_BETWEEN_LOOKS);
    status = executor_poll(id);
  }
  return status;
}

Status executor_flush(void) {
  const uint32_t failures = jobs.failures;
  for (;;) {
    Job* job = executor_oldest_live_job();
    if (job == NULL && queue_ops()->first == NULL) break;
    if (job == NULL) TRY_ALLOC(job = executor_submit_oldest(true));
    executor_work(job, UNLIMITED_CYCLES);
  }
  return jobs.failures == failures ? TFX_OK : set_error(TFX_OUT_OF_MEMORY, jobs.last_failure);
}

static size_t records_in(const OpList* list) {
  size_t count = 0;
  for (const QueuedOp* op = list->first; op != NULL; op = op->later) count += op->record_count;
  return count;
}

size_t executor_pending_ops(void) {
  size_t count = records_in(queue_ops());
  for (const Job* job = jobs.oldest; job != NULL; job = job->newer) {
    count += job->run != NULL ? job->run->waiting_steps : records_in(&job->ops);
  }
  return count;
}

void executor_reset(void) {
  head_start_cancel();
  while (jobs.oldest != NULL) {
    if (jobs.oldest->run != NULL) run_close(jobs.oldest->run);
    ops_reset(&jobs.oldest->ops);
    remove_job(jobs.oldest);
  }
}
