#include "runtime/queue.h"

#include <string.h>

#include "base/memory.h"
#include "ir/record.h"
#include "planner/describe.h"
#include "runtime/executor.h"
#include "runtime/head_start.h"

enum {
  MOST_RECORDS = 2048,
  /* Values that the caller has released, and that live only because the queue is to read them. */
  MOST_RETAINED_BYTES = 16 << 20,
};

/* Tensors are numbered by first appearance, so that the same program gives the same words. */
static struct {
  int32_t* words; /* Each record follows its length. */
  size_t word_count, word_capacity;
  TfxId* ids;
  size_t slot_count, slot_capacity;
  size_t record_count, promised_count;
  uint64_t retained_bytes, result_bytes;
} queue;

static Status reserve(size_t more_words, size_t more_slots) {
  const size_t slot_count = queue.slot_count + more_slots;
  /* A flush appends one word for each slot. */
  int32_t* words = memory_reserve(queue.words, &queue.word_capacity,
                                  queue.word_count + more_words + slot_count, sizeof(int32_t));
  TRY_ALLOC(words);
  queue.words = words;
  TfxId* ids = memory_reserve(queue.ids, &queue.slot_capacity, slot_count, sizeof(TfxId));
  TRY_ALLOC(ids);
  queue.ids = ids;
  return TFX_OK;
}

static int32_t slot_of(Tensor* tensor, bool produced) {
  if (tensor->queue_slot == 0) {
    queue.ids[queue.slot_count++] = tensor->id;
    tensor->queued_result = produced;
    tensor->queue_slot = queue.slot_count;
    ++*(produced ? &tensor->writers : &tensor->readers);
  }
  return (int32_t)tensor->queue_slot;
}

static const void* slot_values(uint32_t slot) {
  return tensor_of(queue.ids[slot - 1])->data;
}

static float slot_magnitude(uint32_t slot) {
  return tensor_largest_magnitude(tensor_of(queue.ids[slot - 1]));
}

static bool slot_has_room(uint32_t slot) {
  return cache_has_room_for(queue.ids[slot - 1]);
}

static Batch current_batch(void) {
  return (Batch){queue.words, queue.word_count, queue.slot_count,
                 slot_values, slot_magnitude,   slot_has_room};
}

static Tensor* add_result(size_t bytes, bool claimed) {
  Tensor* tensor = tensor_add(bytes);
  tensor->claimed = claimed;
  queue.promised_count += claimed;
  queue.result_bytes += bytes;
  return tensor;
}

Status queue_push(int32_t* words, size_t count, const Node* node) {
  TRY(reserve(1 + count, node->input_count + node->output_count));
  TRY(tensors_reserve(node->output_count));
  queue.words[queue.word_count] = (int32_t)count;
  int32_t* copy = memcpy(queue.words + queue.word_count + 1, words, count * sizeof(int32_t));
  queue.word_count += 1 + count;
  queue.record_count++;
  for (size_t i = 0; i < node->input_count; i++) {
    const Operand* input = &node->inputs[i];
    copy[record_id_index(words, input)] = slot_of(tensor_of(input->buffer.slot), false);
  }
  for (size_t i = 0; i < node->output_count; i++) {
    Tensor* tensor = add_result(operand_bytes(&node->outputs[i]), true);
    const size_t index = record_id_index(words, &node->outputs[i]);
    copy[index] = slot_of(tensor, true);
    words[index] = (int32_t)tensor->id;
  }
  const Batch batch = current_batch();
  if (queue.record_count == 1) head_start_expect(&batch);
  head_start_follow(&batch, queue.ids);
  return TFX_OK;
}

static size_t bytes_of_operand(const int32_t* operand) {
  size_t bytes = dtype_bytes((TfxDtype)operand[OPERAND_DTYPE]);
  for (int32_t axis = 0; axis < operand[OPERAND_RANK]; axis++) {
    bytes *= operand[OPERAND_HEADER_WORDS + axis];
  }
  return bytes;
}

Status queue_push_program(const Program* program, size_t word_count, TfxId* ids) {
  TRY(reserve(word_count, program->value_count));
  TRY(tensors_reserve(program->value_count - program->input_count));
  head_start_cancel();
  const uint32_t first_temporary = program->input_count + program->output_count;
  int32_t* at = memcpy(queue.words + queue.word_count, program->words, word_count * sizeof *at);
  queue.word_count += word_count;
  for (const int32_t* end = at + word_count; at != end; at += 1 + *at, queue.record_count++) {
    int32_t *record = at + 1, *operand = record + RECORD_HEADER_WORDS;
    for (size_t i = 0; i < record_operand_count(record); i++) {
      const uint32_t value = operand[OPERAND_ID];
      const bool is_result = i >= (size_t)record[RECORD_INPUTS];
      if (is_result)
        ids[value] = add_result(bytes_of_operand(operand), value < first_temporary)->id;
      operand[OPERAND_ID] = slot_of(tensor_of(ids[value]), is_result);
      operand += OPERAND_HEADER_WORDS + operand[OPERAND_RANK];
    }
  }
  return TFX_OK;
}

static void empty(void) {
  head_start_cancel();
  for (size_t slot = 0; slot < queue.slot_count; slot++) {
    Tensor* tensor = tensor_of(queue.ids[slot]);
    tensor->queue_slot = 0;
    --*(tensor->queued_result ? &tensor->writers : &tensor->readers);
    tensor_collect(tensor);
  }
  queue.word_count = queue.slot_count = queue.record_count = queue.promised_count = 0;
  queue.retained_bytes = queue.result_bytes = 0;
}

void queue_release(Tensor* tensor) {
  tensor->claimed = false;
  if (tensor->queue_slot == 0) {
    tensor_collect(tensor);
  } else if (tensor->queued_result) {
    /* Nobody can read any result now, so the inputs need not wait for a flush. */
    if (--queue.promised_count == 0) empty();
  } else {
    queue.retained_bytes += tensor->bytes;
  }
}

/* The size of the results does not count. A flush would make all that are still claimed, such as
 * attention's scores inside a tidy, and so could only take more memory. */
bool queue_is_full(void) {
  return queue.record_count >= MOST_RECORDS || queue.retained_bytes >= MOST_RETAINED_BYTES;
}

size_t queue_length(void) {
  return queue.record_count;
}

size_t queue_result_bytes(void) {
  return queue.result_bytes < SIZE_MAX ? (size_t)queue.result_bytes : SIZE_MAX;
}

/* Hands the records to the executor, or leaves them queued. */
static Status submit(void) {
  for (size_t slot = 0; slot < queue.slot_count; slot++) {
    const Tensor* tensor = tensor_of(queue.ids[slot]);
    queue.words[queue.word_count + slot] =
        (tensor->claimed ? SLOT_CLAIMED : 0) | (tensor_is_ready(tensor) ? SLOT_READY : 0);
  }
  const Batch batch = current_batch();
  CachedPlan* cached = plan_for(&batch);
  TRY_ALLOC(cached);
  Run* run = head_start_take(cached);
  if (run == NULL) run = run_open(cached);
  TRY_ALLOC(run);
  for (size_t i = 0; i < queue.slot_count; i++) run_bind(run, i + 1, queue.ids[i]);
  describe_plan(&cached->plan, cached->has_run);
  cached->has_run = true;
  executor_submit(run);
  empty();
  return TFX_OK;
}

/* A plan depends on which of its inputs are computed, so it is made only after earlier work. */
Status queue_run(uint32_t cycles) {
  if (executor_is_paused()) {
    const Status status = executor_run(&cycles);
    if (status == TFX_UNFINISHED || queue.record_count == 0) return status;
  }
  const Status submitted = queue.record_count != 0 ? submit() : TFX_OK;
  const Status ran = executor_run(&cycles);
  return submitted == TFX_OK || ran == TFX_UNFINISHED ? ran : submitted;
}

void queue_reset(void) {
  empty();
  memory_free(queue.words);
  memory_free(queue.ids);
  queue = (__typeof__(queue)){0};
}
