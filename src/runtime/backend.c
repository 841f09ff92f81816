#include "backend.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "ir/record.h"
#include "kernels/kernels.h"
#include "planner/describe.h"
#include "runtime/executor.h"
#include "runtime/queue.h"
#include "runtime/tiny_ops.h"

static struct {
  int32_t* record;
  size_t record_capacity;
  Operand* operands;
  size_t operand_capacity;
} buffers;

static Status find_tensor(TfxId id, Tensor** tensor) {
  *tensor = tensor_claimed(id);
  REQUIRE(*tensor != NULL, "tensor %d does not exist", (int32_t)id);
  return TFX_OK;
}

/* A flush can fail at one step and still give this tensor its values. */
static Status compute(TfxId id) {
  if (tensor_is_ready(tensor_of(id))) return TFX_OK;
  const Status status = tfx_flush();
  return tensor_is_ready(tensor_of(id)) ? TFX_OK : status;
}

TfxId tfx_tensor_create(uint32_t bytes) {
  if (tensors_reserve(1) != TFX_OK) return 0;
  Tensor* tensor = tensor_add(bytes);
  const TfxId id = tensor->id;
  tensor->claimed = true;
  void* data = values_allocate(bytes);
  /* Pending work may be all that keeps released tensors alive. */
  if (data == NULL && tfx_statistic(TFX_PENDING_OPS) != 0) {
    (void)tfx_flush();
    data = values_allocate(bytes);
  }
  tensor_of(id)->data = data;
  if (data == NULL) tfx_tensor_release(id);
  return data != NULL ? id : 0;
}

bool tfx_tensor_is_pending(TfxId id) {
  const Tensor* tensor = tensor_claimed(id);
  return tensor != NULL && !tensor_is_ready(tensor);
}

void* tfx_tensor_data(TfxId id) {
  Tensor* tensor = NULL;
  if (find_tensor(id, &tensor) != TFX_OK || compute(id) != TFX_OK) return NULL;
  return tensor_of(id)->data;
}

void tfx_tensor_release(TfxId id) {
  Tensor* tensor = tensor_claimed(id);
  if (tensor != NULL) queue_release(tensor);
}

int32_t* tfx_record_buffer(uint32_t words) {
  int32_t* record =
      memory_reserve(buffers.record, &buffers.record_capacity, words, sizeof(int32_t));
  if (record != NULL) buffers.record = record;
  return record;
}

static Status decode(const int32_t* words, size_t count, Node* node) {
  TRY(record_check_header(words, count));
  Operand* operands = memory_reserve(buffers.operands, &buffers.operand_capacity,
                                     record_operand_count(words), sizeof(Operand));
  TRY_ALLOC(operands);
  buffers.operands = operands;
  return record_decode(words, count, operands, node);
}

/* A record that is not to be queued may leave out the ids that tfx_check describes. */
static Status check(const Node* node, bool is_queued) {
  uint32_t checked_inputs = ops[node->op].traits / FIRST_READ;
  for (size_t i = 0; i < node->input_count; i++, checked_inputs >>= 1) {
    Operand* input = &node->inputs[i];
    const bool needs_id = is_queued || ((checked_inputs & 1) != 0 && node->op != OP_reindex);
    if (!needs_id && input->buffer.slot == 0) continue;
    Tensor* tensor = NULL;
    TRY(find_tensor(input->buffer.slot, &tensor));
    WELL_FORMED(tensor->bytes == operand_bytes(input));
    if ((checked_inputs & 1) == 0) continue;
    TRY(compute(input->buffer.slot));
    input->data = tensor_of(input->buffer.slot)->data;
  }
  return node_check(node);
}

static Status run_at_once(int32_t* words, const Node* node) {
  const TfxId id = tfx_tensor_create(operand_bytes(node->outputs));
  if (id == 0) return TFX_OUT_OF_MEMORY;
  const Status status = run_tiny(node, tensor_of(id)->data);
  if (status == TFX_OK) {
    words[record_id_index(words, node->outputs)] = (int32_t)id;
  } else {
    tfx_tensor_release(id);
  }
  return status;
}

TfxStatus tfx_record(int32_t* words, uint32_t count) {
  Node node;
  TRY(decode(words, count, &node));
  TRY(check(&node, true));
  return is_tiny_and_ready(&node) ? run_at_once(words, &node) : queue_push(words, count, &node);
}

TfxStatus tfx_check(const int32_t* words, uint32_t count) {
  Node node;
  TRY(decode(words, count, &node));
  return check(&node, false);
}

bool tfx_queue_is_full(void) {
  return queue_is_full();
}

TfxStatus tfx_flush(void) {
  return queue_run(UNLIMITED_CYCLES);
}

TfxStatus tfx_advance(uint32_t cycles) {
  return queue_run(cycles);
}

void tfx_set_option(TfxOption option, uint32_t value) {
  if (option == TFX_SPLIT_EVERY_OP) engine_edit()->split_every_op = value != 0;
  if (option == TFX_LARGE_TILES) engine_edit()->large_tiles = value != 0;
  if (option == TFX_DESCRIBE_PLANS) describe_set_detail((TfxPlanDetail)value);
  if (option == TFX_FAIL_ALLOCATION) memory_fail_allocation(value);
}

void tfx_set_switches(const char* text) {
  Engine* engine = engine_edit();
  strncpy(engine->switches, text, sizeof engine->switches - 1);
}

uint32_t tfx_statistic(TfxStatistic statistic) {
  switch (statistic) {
    case TFX_TENSOR_BYTES:
      return tensors_bytes();
    case TFX_PEAK_TENSOR_BYTES:
      return tensors_take_peak_bytes();
    case TFX_CACHE_BYTES:
      return cache_bytes();
    case TFX_PENDING_OPS:
      return queue_length() + executor_waiting_steps();
    case TFX_BACKLOG_BYTES:
      return executor_is_paused() ? queue_result_bytes() : 0;
  }
  return 0;
}

const char* tfx_take_plan_text(void) {
  return describe_take();
}

void tfx_reset(void) {
  queue_reset();
  executor_reset();
  tensors_reset();
  cache_clear();
  describe_set_detail(TFX_NO_PLANS);
  memory_fail_allocation(0);
  memory_free(buffers.record);
  memory_free(buffers.operands);
  buffers = (__typeof__(buffers)){0};
}
