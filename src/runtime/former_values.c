#include "runtime/former_values.h"

#include "runtime/executor.h"

static TfxId retired;

void former_values_drop_retired(void) {
  if (retired == 0) return;
  Tensor* tensor = tensor_of(retired);
  retired = 0;
  tensor->readers--;
  tensor->successors--;
  ops_collect_for(tensor);
  executor_settle();
}

void former_values_reset(void) {
  retired = 0;
}

void tfx_tensor_retire(TfxId id) {
  former_values_drop_retired();
  /* With no pending work, no successor can be pending. */
  if (tensor_claimed(id) == NULL || ops_word_count() == 0) return;
  retired = id;
  tensor_of(id)->readers++;
  tensor_of(id)->successors++;
}

/* Links that point only to older results cannot form a cycle. */
static bool is_older(const Tensor* former, const Tensor* pending) {
  return tensor_is_ready(former) || former->writer->position < pending->writer->position;
}

void tfx_tensor_succeed(TfxId id) {
  Tensor* tensor = tensor_claimed(id);
  const bool can_fail = tensor != NULL && !tensor_is_ready(tensor);
  if (can_fail && tensor->former == 0 && retired != 0 && is_older(tensor_of(retired), tensor)) {
    tensor->former = retired;
    retired = 0;
  }
  former_values_drop_retired();
}

static bool has_failed(TfxId id) {
  const Tensor* tensor = tensor_of(id);
  return !tensor_is_ready(tensor) && job_of(tensor) != NULL && job_of(tensor)->has_failed;
}

TfxId tfx_tensor_claim_former(TfxId id) {
  if (tensor_claimed(id) == NULL || !has_failed(id)) return 0;
  while (id != 0 && has_failed(id)) id = tensor_of(id)->former;
  if (id != 0) tensor_set_claims(tensor_of(id), tensor_of(id)->claims + 1);
  return id;
}
