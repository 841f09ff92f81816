#include "backend.h"

#include <string.h>

#include "base/memory.h"
#include "ir/record.h"
#include "kernels/kernels.h"
#include "planner/describe.h"
#include "runtime/backlog.h"
#include "runtime/executor.h"
#include "runtime/former_values.h"
#include "runtime/head_start.h"
#include "runtime/numbering.h"
#include "runtime/queue.h"
#include "runtime/tile_width.h"
#include "runtime/tiny_ops.h"
#include "runtime/turns.h"
#include "runtime/values.h"

static struct {
  int32_t* record;
  size_t record_capacity;
  Operand* operands;
  size_t operand_capacity;
} buffers;

static bool computes_unread;

static Status find_tensor(TfxId id, Tensor** tensor) {
  *tensor = tensor_claimed(id);
  REQUIRE(*tensor != NULL, "tensor %d does not exist", (int32_t)id);
  return TFX_OK;
}

TfxId tfx_tensor_create(uint32_t bytes) {
  former_values_drop_retired();
  if (tensors_reserve(1) != TFX_OK) return 0;
  void* data = values_allocate(bytes);
  /* Pending work may be all that keeps released tensors alive. */
  if (data == NULL && ops_word_count() != 0) {
    (void)tfx_flush();
    data = values_allocate(bytes);
  }
  if (data == NULL) return 0;
  Tensor* tensor = tensor_add(bytes);
  tensor_swap_data(tensor, data);
  return tensor->id;
}

void tfx_tensor_mark_constant(TfxId id) {
  Tensor* tensor = tensor_claimed(id);
  if (tensor != NULL) tensor->is_constant = true;
}

TfxStatus tfx_tensor_request(TfxId id) {
  Tensor* tensor = NULL;
  TRY(find_tensor(id, &tensor));
  former_values_drop_retired();
  TRY(executor_request(id));
  executor_shrink(id);
  backlog_excuse();
  return TFX_OK;
}

TfxStatus tfx_tensor_poll(TfxId id) {
  return tensor_claimed(id) != NULL ? executor_poll(id) : TFX_OK;
}

void* tfx_tensor_data(TfxId id) {
  Tensor* tensor = NULL;
  former_values_drop_retired();
  if (find_tensor(id, &tensor) != TFX_OK || executor_compute(id) != TFX_OK) return NULL;
  return tensor->data;
}

void tfx_tensor_release(TfxId id) {
  Tensor* tensor = tensor_claimed(id);
  if (tensor == NULL) return;
  tensor_set_claims(tensor, tensor->claims - 1);
  if (tensor->claims != 0) return;
  if (tensor->readers != 0 && tensor_is_ready(tensor)) backlog_note_retained(tensor->bytes);
  tensor->is_timed = computes_unread && tensor->readers == 0 && !tensor_is_ready(tensor);
  ops_collect_for(tensor);
  executor_settle();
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
    TRY(executor_compute(tensor->id));
    input->data = tensor->data;
  }
  return node_check(node);
}

/* Work must not pile up on a failure that nobody has been told of. */
static Status retry_if_failed(TfxId id) {
  const Job* job = job_of(tensor_of(id));
  return job != NULL && job->has_failed ? executor_compute(id) : TFX_OK;
}

static void enqueue(QueuedOp* op) {
  queue_push(op);
  head_start_follow(op, executor_oldest_live_job() == NULL);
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
  for (size_t i = 0; i < node.input_count; i++) TRY(retry_if_failed(node.inputs[i].buffer.slot));
  if (is_tiny_and_ready(&node)) return run_at_once(words, &node);
  QueuedOp* op = op_from_record(words, count, &node);
  TRY_ALLOC(op);
  for (size_t i = 0; i < node.output_count; i++) {
    words[record_id_index(words, &node.outputs[i])] = (int32_t)op_output(op, i)->id;
  }
  enqueue(op);
  return TFX_OK;
}

TfxStatus tfx_check(const int32_t* words, uint32_t count) {
  Node node;
  TRY(decode(words, count, &node));
  return check(&node, false);
}

TfxStatus tfx_replay(TfxId program_id, TfxId* ids) {
  const Tensor* words = tensor_claimed(program_id);
  WELL_FORMED(words != NULL && tensor_is_ready(words) && words->bytes >= sizeof(RecordedProgram));
  const RecordedProgram* program = words->data;
  for (size_t i = 0; i < program->input_count; i++) {
    Tensor* input = NULL;
    TRY(find_tensor(ids[i], &input));
    TRY(retry_if_failed(ids[i]));
  }
  if (program->output_count == 0) return TFX_OK;
  QueuedOp* op = op_from_program(program_id, ids);
  TRY_ALLOC(op);
  for (size_t i = 0; i < op->output_count; i++) ids[op->input_count + i] = op_output(op, i)->id;
  enqueue(op);
  return TFX_OK;
}

uint32_t tfx_checked_inputs(uint32_t op) {
  return op < RECORDED_OP_COUNT ? ops[op].traits / FIRST_READ : 0;
}

void tfx_before_op(bool begins_call) {
  former_values_drop_retired();
  if (begins_call) queue_begin_call();
  backlog_relieve();
}

TfxStatus tfx_flush(void) {
  former_values_drop_retired();
  return executor_flush();
}

TfxStatus tfx_advance(uint32_t cycles) {
  former_values_drop_retired();
  const Status status = turns_advance(cycles);
  backlog_excuse();
  return status;
}

void tfx_set_option(TfxOption option, uint32_t value) {
  if (option == TFX_SPLIT_EVERY_OP) engine_edit()->split_every_op = value != 0;
  if (option == TFX_LARGE_TILES) engine_edit()->large_tiles = value != 0;
  if (option == TFX_TILE_WIDTH) tile_width_set((TfxTileWidth)value);
  if (option == TFX_DESCRIBE_PLANS) describe_set_detail((TfxPlanDetail)value);
  if (option == TFX_COMPUTE_UNREAD) computes_unread = value != 0;
  if (option == TFX_FAIL_ALLOCATION) memory_fail_allocation(value);
}

void tfx_set_switches(const char* text) {
  Engine* engine = engine_edit();
  strncpy(engine->switches, text, sizeof engine->switches - 1);
}

uint32_t tfx_statistic(TfxStatistic statistic) {
  former_values_drop_retired();
  switch (statistic) {
    case TFX_TENSOR_BYTES:
      return values_bytes();
    case TFX_PEAK_TENSOR_BYTES:
      return values_take_peak_bytes();
    case TFX_CACHE_BYTES:
      return cache_bytes();
    case TFX_PENDING_OPS:
      return executor_pending_ops();
    case TFX_LONGEST_RANGE:
      return stages_take_longest_range();
    case TFX_BACKLOG_TURNS:
      return turns_of_backlog();
  }
  return 0;
}

const char* tfx_take_plan_text(void) {
  return describe_take();
}

void tfx_reset(void) {
  executor_reset();
  queue_reset();
  numbering_reset();
  backlog_reset();
  former_values_reset();
  computes_unread = false;
  tensors_reset();
  cache_clear();
  describe_set_detail(TFX_NO_PLANS);
  memory_fail_allocation(0);
  memory_free(buffers.record);
  memory_free(buffers.operands);
  buffers = (__typeof__(buffers)){0};
}
