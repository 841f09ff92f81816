/* Writes queued ops as a batch for the planner. Their tensors are numbered by first appearance, so
 * that the same program gives the same words. */
#pragma once

#include "planner/batch.h"
#include "runtime/queued_op.h"

typedef struct {
  TfxId tensor;     /* Zero for a result that has no tensor to go to. */
  uint32_t readers; /* How many of the tensor's readers are among these ops. */
  bool is_result;
} NumberedSlot;

/* Numbers an op and all the later ones of its list. The batch lasts until the next call. */
Status number_ops(const QueuedOp* first, Batch* batch);

/* Of that batch. */
const NumberedSlot* numbered_slot(uint32_t slot);

void numbering_reset(void);
