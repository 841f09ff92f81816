#include "runtime/job.h"

#include "planner/describe.h"
#include "runtime/head_start.h"
#include "runtime/numbering.h"

/* A read waits for the rest of its job, unless that is this many times its own part. The other
 * outputs of a model, or the update after a loss, then end with the read and free their memory. */
enum { MOST_REST_OVER_READ = 8 };

/* The other job that has yet to compute this input, or NULL. */
static Job* supplier_of(const Job* job, const Tensor* input) {
  return !tensor_is_ready(input) && job_of(input) != job ? job_of(input) : NULL;
}

static bool is_on_its_way(const Job* job, const Tensor* input) {
  const Job* supplier = supplier_of(job, input);
  return supplier != NULL && !supplier->has_failed;
}

const Tensor* job_missing_input(Job* job) {
  if (job->missing_input != 0 && is_on_its_way(job, tensor_of(job->missing_input))) {
    return tensor_of(job->missing_input);
  }
  job->missing_input = 0;
  if (job->has_its_inputs) return NULL;
  for (const QueuedOp* op = job->ops.last; op != NULL; op = op->earlier) {
    for (size_t i = 0; i < op->input_count; i++) {
      const Tensor* input = op_input(op, i);
      if (is_on_its_way(job, input)) {
        job->missing_input = input->id;
        return input;
      }
      if (supplier_of(job, input) != NULL) job->error = job_of(input)->error;
    }
  }
  job->has_its_inputs = true;
  return NULL;
}

static void note_lack_of_memory(Job* job) {
  if (job->fault != JOB_LACKS_MEMORY) job->error = *tfx_error();
  job->fault = JOB_LACKS_MEMORY;
}

static void close_run(Job* job) {
  if (job->run != NULL) run_close(job->run);
  job->run = NULL;
  job->is_seated = false;
  ops_collect_in(&job->ops);
}

static void fail(Job* job) {
  job->has_failed = true;
  job->is_seated = false;
  if (job->run != NULL && job->run->has_used_up_input) {
    job->run->first_started = job->run->end_started = 0;
    job_review(job);
  } else {
    close_run(job);
  }
}

static Status open_run(Job* job) {
  Batch batch;
  TRY(number_ops(job->ops.first, &batch));
  CachedPlan* cached = plan_for(&batch);
  TRY_ALLOC(cached);
  Run* run = head_start_take(cached);
  job->is_seated = run != NULL;
  TRY_ALLOC(job->run = run != NULL ? run : run_open(cached));
  for (uint32_t slot = 1; slot <= batch.slot_count; slot++) {
    run_bind(job->run, slot, numbered_slot(slot)->tensor, numbered_slot(slot)->readers);
  }
  describe_plan(&cached->plan, cached->has_run);
  cached->has_run = job->ops.is_running = true;
  job->has_tried_workspace = false;
  return TFX_OK;
}

void job_plan(Job* job) {
  if (job->run != NULL) return;
  if (open_run(job) == TFX_OK) {
    job_aim(job);
  } else {
    note_lack_of_memory(job);
    fail(job);
  }
}

/* Returns whether the step writes an awaited tensor. With `answers`, none is awaited afterwards. */
static bool has_awaited_output(const Run* run, size_t step, bool answers) {
  const Node* node = run->plan->steps[step].node;
  bool is_awaited = false;
  for (size_t i = 0; i < node->output_count; i++) {
    const TfxId id = run->bindings[node->outputs[i].buffer.slot].tensor;
    if (id == 0) continue;
    is_awaited |= tensor_of(id)->is_awaited;
    if (answers) tensor_of(id)->is_awaited = false;
  }
  return is_awaited;
}

void job_aim(Job* job) {
  const Plan* plan = job->run->plan;
  size_t step = 0;
  while (step < plan->step_count && !has_awaited_output(job->run, step, false)) step++;
  job->is_awaited = step < plan->step_count;
  const bool ends_early = job->is_awaited && plan->steps[step].end_cycles * MOST_REST_OVER_READ <
                                                 plan->steps[plan->step_count - 1].end_cycles;
  job->goal = ends_early ? step + 1 : plan->step_count;
}

uint64_t job_cycles_until(const Job* job, size_t step) {
  const Run* run = job->run;
  return plan_cycles_before(run->plan, step) -
         plan_cycles_before(run->plan, min_size(run->first_started, step));
}

/* If anything is missing, the run is left to go a step at a time, which needs less memory. */
static void start_all_steps(Run* run) {
  bool started = run->temporaries != NULL || run_allocate_workspace(run) == TFX_OK;
  while (started && run->end_started < run->plan->step_count) {
    started = run_next_has_inputs(run) && run_start_next(run) == TFX_OK;
  }
  if (!started) run_restart(run);
}

static void start_or_pass_over(Job* job) {
  Run* run = job->run;
  if (!run->finished[run->end_started]) {
    if (!run_next_has_inputs(run)) {
      if (job->fault == JOB_SOUND) job->fault = JOB_LACKS_INPUT;
    } else if (run_start_next(run) == TFX_OK) {
      return;
    } else {
      note_lack_of_memory(job);
    }
  }
  run->first_started = ++run->end_started;
}

/* Returns whether it has reached that step. */
static bool work_until(Job* job, size_t step, uint32_t* cycles) {
  Run* run = job->run;
  for (bool has_cycles = true; has_cycles && run->first_started < step; cache_trim()) {
    if (run->first_started == run->end_started) start_or_pass_over(job);
    has_cycles = run_work(run, cycles);
  }
  return run->first_started >= step;
}

void job_shrink(Job* job) {
  if (job->is_seated) return;
  work_until(job, job->run->plan->shrinking_steps, &(uint32_t){UNLIMITED_CYCLES});
}

void job_advance(Job* job, uint32_t* cycles) {
  Run* run = job->run;
  job->is_seated = true;
  if (!job->has_tried_workspace && run->plan->has_workspace && job->fault == JOB_SOUND) {
    start_all_steps(run);
  }
  job->has_tried_workspace = true;
  if (!work_until(job, job->goal, cycles)) return;
  if (run->waiting_steps == 0) {
    close_run(job);
  } else if (run->first_started == run->plan->step_count) {
    fail(job);
  } else if (job->fault != JOB_SOUND) {
    job->goal = run->plan->step_count;
  } else {
    for (size_t step = 0; step < job->goal; step++) has_awaited_output(run, step, true);
    job_aim(job);
  }
}

void job_review(Job* job) {
  if (job->run != NULL && !run_is_needed(job->run)) {
    close_run(job);
  } else if (job->run != NULL && job->has_failed) {
    run_abandon_unneeded_steps(job->run);
  }
  job->missing_input = 0;
  job->ops.has_changed = false;
}

void job_revive(Job* job) {
  job->has_failed = job->has_its_inputs = false;
  job->fault = JOB_SOUND;
}
