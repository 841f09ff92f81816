#include "runtime/numbering.h"

#include "base/memory.h"
#include "ir/record.h"
#include "runtime/cache.h"
#include "runtime/words.h"

enum { MOST_UNMARKED_BYTES = 1024 };

static struct {
  int32_t* words; /* The batch, and after it the slot of each value of the present op. */
  size_t word_capacity;
  NumberedSlot* slots;
  size_t slot_count, slot_capacity;
} numbering;

static Status reserve(size_t word_count, size_t slot_count) {
  int32_t* words = memory_reserve(numbering.words, &numbering.word_capacity,
                                  word_count + slot_count, sizeof *words);
  TRY_ALLOC(words);
  numbering.words = words;
  NumberedSlot* slots =
      memory_reserve(numbering.slots, &numbering.slot_capacity, 1 + slot_count, sizeof *slots);
  TRY_ALLOC(slots);
  numbering.slots = slots;
  return TFX_OK;
}

static uint32_t add_slot(TfxId tensor, bool is_result) {
  numbering.slots[++numbering.slot_count] = (NumberedSlot){tensor, 0, is_result};
  return numbering.slot_count;
}

static uint32_t slot_of(const QueuedOp* op, uint32_t value) {
  if (value >= op->input_count + op->output_count) return add_slot(0, true);
  Tensor* tensor = tensor_of(op->operands[value].tensor);
  const bool is_result = value >= op->input_count;
  /* An attempt that failed may have computed some of the op's results. */
  if (is_result && tensor_is_ready(tensor)) return add_slot(0, true);
  if (tensor->slot == 0) tensor->slot = add_slot(tensor->id, is_result);
  return tensor->slot;
}

static void number_op(const QueuedOp* op, int32_t* words, int32_t* slots) {
  copy_words(words, op->words, op->word_count);
  for (size_t value = 0; value < op->value_count; value++) slots[value] = 0;
  for (int32_t* at = words; at != words + op->word_count; at += 1 + *at) {
    int32_t* operand = at + 1 + RECORD_HEADER_WORDS;
    for (size_t i = record_operand_count(at + 1); i > 0; i--, operand += operand_words(operand)) {
      int32_t* slot = &slots[operand[OPERAND_ID]];
      if (*slot == 0) *slot = (int32_t)slot_of(op, operand[OPERAND_ID]);
      operand[OPERAND_ID] = *slot;
    }
  }
  for (size_t i = 0; i < op->input_count; i++) numbering.slots[op_input(op, i)->slot].readers++;
}

/* Other work that reads an input does not count, so a plan is the same however jobs interleave. */
static int32_t flags_of(const NumberedSlot* slot) {
  if (slot->tensor == 0) return 0;
  Tensor* tensor = tensor_of(slot->tensor);
  tensor->slot = 0;
  if (slot->is_result) return tensor_is_needed(tensor, slot->readers) ? SLOT_CLAIMED : 0;
  /* A packed copy of a small tensor costs less than a second plan for when it is marked. */
  const bool is_constant = tensor->is_constant || tensor->bytes <= MOST_UNMARKED_BYTES;
  const bool is_claimed = tensor->claims != 0, is_ready = tensor_is_ready(tensor);
  return (is_claimed ? SLOT_CLAIMED : 0) | (is_ready ? SLOT_READY : 0) |
         (is_claimed && is_ready && is_constant ? SLOT_CONSTANT : 0);
}

static const void* slot_values(uint32_t slot) {
  return tensor_of(numbering.slots[slot].tensor)->data;
}

static float slot_magnitude(uint32_t slot) {
  return tensor_largest_magnitude(tensor_of(numbering.slots[slot].tensor));
}

static bool slot_has_room(uint32_t slot) {
  return cache_has_room_for(numbering.slots[slot].tensor);
}

Status number_ops(const QueuedOp* first, Batch* batch) {
  size_t word_count = 0, value_count = 0;
  for (const QueuedOp* op = first; op != NULL; op = op->later) {
    word_count += op->word_count;
    value_count += op->value_count;
  }
  TRY(reserve(word_count, value_count));
  numbering.slot_count = 0;
  int32_t* at = numbering.words;
  for (const QueuedOp* op = first; op != NULL; at += op->word_count, op = op->later) {
    number_op(op, at, numbering.words + word_count);
  }
  for (size_t slot = 1; slot <= numbering.slot_count; slot++) {
    *at++ = flags_of(&numbering.slots[slot]);
  }
  *batch = (Batch){numbering.words, word_count,     numbering.slot_count,
                   slot_values,     slot_magnitude, slot_has_room};
  return TFX_OK;
}

const NumberedSlot* numbered_slot(uint32_t slot) {
  return &numbering.slots[slot];
}

void numbering_reset(void) {
  memory_free(numbering.words);
  memory_free(numbering.slots);
  numbering = (__typeof__(numbering)){0};
}
