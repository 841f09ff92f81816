#include "runtime/executor.h"

#include <string.h>

#include "runtime/memory.h"
#include "runtime/tensor.h"

/* A plan bound to tensors. Each unfinished step holds what it reads and writes. */
typedef struct Run {
  struct Run *earlier, *later;
  const Plan* plan;
  size_t waiting_steps;
  bool* finished;
  TfxId ids[];
} Run;

/* More than one only after memory ran out. */
static Run *first_run, *last_run;

static Tensor* bound(const Run* run, const Operand* operand) {
  return tensor_of(run->ids[operand->slot]);
}

Status executor_submit(const Plan* plan, const Batch* batch) {
  const size_t slot_count = batch->slot_count + plan->temporary_count;
  TRY(tensors_reserve(plan->temporary_count));
  Run* run = memory_allocate(sizeof(Run) + (uint64_t)slot_count * sizeof(TfxId) + plan->step_count);
  TRY_ALLOC(run);
  *run = (Run){last_run, NULL, plan, plan->step_count, (bool*)(run->ids + slot_count)};
  memset(run->finished, 0, plan->step_count);
  memcpy(run->ids, batch->ids, batch->slot_count * sizeof(TfxId));
  for (size_t i = 0; i < plan->temporary_count; i++) {
    run->ids[batch->slot_count + i] = tensor_add(plan->temporary_bytes[i])->id;
  }
  for (size_t index = 0; index < plan->step_count; index++) {
    const PlanStep* step = &plan->steps[index];
    for (size_t i = 0; i < step->read_count; i++) bound(run, step->reads[i])->readers++;
    for (size_t i = 0; i < step->write_count; i++) bound(run, &step->writes[i])->writers++;
  }
  for (size_t slot = batch->slot_count; slot < slot_count; slot++) {
    tensor_collect(tensor_of(run->ids[slot]));
  }
  plan->entry->pins++;
  *(last_run != NULL ? &last_run->later : &first_run) = run;
  last_run = run;
  return TFX_OK;
}

static void finish(Run* run, size_t index) {
  const PlanStep* step = &run->plan->steps[index];
  for (size_t i = 0; i < step->read_count; i++) {
    Tensor* tensor = bound(run, step->reads[i]);
    tensor->readers--;
    tensor_collect(tensor);
  }
  for (size_t i = 0; i < step->write_count; i++) {
    Tensor* tensor = bound(run, &step->writes[i]);
    tensor->writers--;
    tensor_collect(tensor);
  }
  run->finished[index] = true;
  run->waiting_steps--;
}

static bool is_wanted(const Run* run, const PlanStep* step) {
  for (size_t i = 0; i < step->write_count; i++) {
    const Tensor* tensor = bound(run, &step->writes[i]);
    if (tensor->claimed || tensor->readers != 0) return true;
  }
  return false;
}

/* An input that dies here, and that the step may overwrite with its result. */
static Tensor* donor(const Run* run, const PlanStep* step) {
  if (step->node->op != OP_elementwise || step->placed) return NULL;
  for (size_t i = 0; i < step->read_count; i++) {
    const Operand* read = step->reads[i];
    Tensor* tensor = bound(run, read);
    if (tensor->claimed || read->size != step->writes->size) continue;
    if (tensor->bytes != operand_bytes(step->writes)) continue;
    uint32_t uses = 0;
    for (size_t j = 0; j < step->read_count; j++) {
      uses += step->reads[j]->slot == read->slot && step->reads[j]->dtype == read->dtype;
    }
    if (uses == tensor->readers) return tensor;
  }
  return NULL;
}

static Status run_step(const Run* run, const PlanStep* step) {
  for (size_t i = 0; i < step->read_count; i++) {
    Tensor* tensor = bound(run, step->reads[i]);
    /* Its own step has just failed, and has left the cause. */
    if (!tensor_is_ready(tensor)) return TFX_OUT_OF_MEMORY;
    step->reads[i]->data = tensor->data;
    step->reads[i]->cached = tensor->claimed ? tensor : NULL;
  }
  Tensor* dying = donor(run, step);
  Tensor* result = bound(run, step->writes);
  if (dying != NULL && result->data == NULL) {
    step->writes->data = dying->data;
    TRY(node_run(step->node));
    result->data = dying->data;
    dying->data = NULL;
    return TFX_OK;
  }
  for (size_t i = 0; i < step->write_count; i++) {
    Tensor* tensor = bound(run, &step->writes[i]);
    if (tensor->data == NULL) TRY(tensor_allocate(tensor));
    step->writes[i].data = (char*)tensor->data + step->write_offset;
  }
  return node_run(step->node);
}

static void close_run(Run* run) {
  *(run->earlier != NULL ? &run->earlier->later : &first_run) = run->later;
  *(run->later != NULL ? &run->later->earlier : &last_run) = run->earlier;
  run->plan->entry->pins--;
  memory_free(run);
}

/* The caller may have released, since a failure, the very result that did not fit. */
static void abandon_unwanted_steps(void) {
  for (Run* run = last_run; run != NULL; run = run->earlier) {
    for (size_t index = run->plan->step_count; index-- > 0;) {
      if (!run->finished[index] && !is_wanted(run, &run->plan->steps[index])) finish(run, index);
    }
  }
}

Status executor_run(void) {
  abandon_unwanted_steps();
  Status status = TFX_OK;
  for (Run* run = first_run; run != NULL;) {
    for (size_t index = 0; index < run->plan->step_count; index++) {
      if (run->finished[index]) continue;
      const Status ran = run_step(run, &run->plan->steps[index]);
      if (ran == TFX_OK) finish(run, index);
      if (ran != TFX_OK) status = ran;
    }
    Run* later = run->later;
    if (run->waiting_steps == 0) close_run(run);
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
  while (first_run != NULL) close_run(first_run);
}
