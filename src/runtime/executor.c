#include "runtime/executor.h"

/* More than one only after memory ran out. */
static Run *first_run, *last_run;

void executor_submit(Run* run) {
  run->earlier = last_run;
  *(last_run != NULL ? &last_run->later : &first_run) = run;
  last_run = run;
}

static void remove_run(Run* run) {
  *(run->earlier != NULL ? &run->earlier->later : &first_run) = run->later;
  *(run->later != NULL ? &run->later->earlier : &last_run) = run->earlier;
  run_close(run);
}

/* The caller may have released, since a failure, the very result that did not fit. */
static void abandon_unwanted_steps(void) {
  for (Run* run = last_run; run != NULL; run = run->earlier) {
    for (size_t index = run->plan->step_count; index-- > 0;) {
      if (!run->finished[index] && !run_wants(run, index)) run_finish(run, index);
    }
  }
}

static Status run_step(Run* run, size_t index) {
  /* The step that makes an input has just failed, and has left the cause. */
  if (!run_has_inputs(run, index)) return TFX_OUT_OF_MEMORY;
  TRY(run_start(run, index));
  node_finish();
  run_finish(run, index);
  return TFX_OK;
}

Status executor_run(void) {
  abandon_unwanted_steps();
  Status status = TFX_OK;
  for (Run* run = first_run; run != NULL;) {
    for (size_t index = 0; index < run->plan->step_count; index++) {
      const Status ran = run->finished[index] ? TFX_OK : run_step(run, index);
      if (ran != TFX_OK) status = ran;
    }
    Run* later = run->later;
    if (run->waiting_steps == 0) remove_run(run);
    run = later;
  }
  cache_advance();
  return status;
}

size_t executor_waiting_steps(void) {
  size_t count = 0;
  for (const Run* run = first_run; run != NULL; run = run->later) count += run->waiting_steps;
  return count;
}

void executor_reset(void) {
  while (first_run != NULL) remove_run(first_run);
}
