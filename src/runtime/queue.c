#include "runtime/queue.h"

#include <string.h>

#include "planner/plan.h"
#include "runtime/executor.h"
#include "runtime/memory.h"
#include "runtime/record.h"

enum {
  MOST_RECORDS = 2048,
  /* Values that the caller has released, and that live only because the queue is to read them. */
  MOST_RETAINED_BYTES = 16 << 20,
  /* Results that the caller claims. Fusion cannot skip those that are claimed at a flush. */
  MOST_PROMISED_BYTES = 512 << 20,
};

typedef struct {
  TfxId id;
  bool produced; /* By a queued record. */
} QueueSlot;

/* Tensors are numbered by first appearance, so that the same program gives the same words. */
static struct {
  int32_t* words; /* Each record follows its length. */
  size_t word_count, word_capacity;
  QueueSlot* slots;
  size_t slot_count, slot_capacity;
  size_t record_count, promised_count;
  uint64_t retained_bytes, promised_bytes;
} queue;

static Status reserve(size_t more_words, size_t more_slots) {
  const size_t slot_count = queue.slot_count + more_slots;
  /* A flush appends one word for each slot. */
  int32_t* words = memory_reserve(queue.words, &queue.word_capacity,
                                  queue.word_count + more_words + slot_count, sizeof(int32_t));
  TRY_ALLOC(words);
  queue.words = words;
  QueueSlot* slots =
      memory_reserve(queue.slots, &queue.slot_capacity, slot_count, sizeof(QueueSlot));
  TRY_ALLOC(slots);
  queue.slots = slots;
  return TFX_OK;
}

static int32_t slot_of(Tensor* tensor, bool produced) {
  if (tensor->queue_slot == 0) {
    queue.slots[queue.slot_count++] = (QueueSlot){tensor->id, produced};
    tensor->queue_slot = queue.slot_count;
    ++*(produced ? &tensor->writers : &tensor->readers);
  }
  return (int32_t)tensor->queue_slot - 1;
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
    copy[record_id_index(words, input)] = slot_of(tensor_of(input->slot), false);
  }
  for (size_t i = 0; i < node->output_count; i++) {
    Tensor* tensor = tensor_add(operand_bytes(&node->outputs[i]));
    tensor->claimed = true;
    queue.promised_count++;
    queue.promised_bytes += tensor->bytes;
    const size_t index = record_id_index(words, &node->outputs[i]);
    copy[index] = slot_of(tensor, true);
    words[index] = (int32_t)tensor->id;
  }
  return TFX_OK;
}

static void empty(void) {
  for (size_t slot = 0; slot < queue.slot_count; slot++) {
    Tensor* tensor = tensor_of(queue.slots[slot].id);
    tensor->queue_slot = 0;
    --*(queue.slots[slot].produced ? &tensor->writers : &tensor->readers);
    tensor_collect(tensor);
  }
  queue.word_count = queue.slot_count = queue.record_count = queue.promised_count = 0;
  queue.retained_bytes = queue.promised_bytes = 0;
}

void queue_release(Tensor* tensor) {
  tensor->claimed = false;
  if (tensor->queue_slot == 0) {
    tensor_collect(tensor);
  } else if (queue.slots[tensor->queue_slot - 1].produced) {
    queue.promised_bytes -= tensor->bytes;
    /* Nobody can read any result now, so the inputs need not wait for a flush. */
    if (--queue.promised_count == 0) empty();
  } else {
    queue.retained_bytes += tensor->bytes;
  }
}

bool queue_is_full(void) {
  return queue.record_count >= MOST_RECORDS || queue.retained_bytes >= MOST_RETAINED_BYTES ||
         queue.promised_bytes >= MOST_PROMISED_BYTES;
}

size_t queue_length(void) {
  return queue.record_count;
}

/* Hands the records to the executor, or leaves them queued. */
static Status submit(void) {
  TfxId* ids = scratch_allocate((uint64_t)queue.slot_count * sizeof(TfxId));
  TRY_ALLOC(ids);
  for (size_t slot = 0; slot < queue.slot_count; slot++) {
    const Tensor* tensor = tensor_of(queue.slots[slot].id);
    ids[slot] = tensor->id;
    queue.words[queue.word_count + slot] =
        (tensor->claimed ? SLOT_CLAIMED : 0) | (tensor_is_ready(tensor) ? SLOT_READY : 0);
  }
  const Batch batch = {queue.words, queue.word_count, ids, queue.slot_count};
  const Plan* plan = plan_for(&batch);
  TRY_ALLOC(plan);
  TRY(executor_submit(plan, &batch));
  empty();
  return TFX_OK;
}

Status queue_flush(void) {
  const Status submitted = queue.record_count != 0 ? submit() : TFX_OK;
  scratch_release();
  const Status ran = executor_run();
  return submitted != TFX_OK ? submitted : ran;
}

void queue_reset(void) {
  empty();
  memory_free(queue.words);
  memory_free(queue.slots);
  queue = (__typeof__(queue)){0};
}
