/* The ops that are in no job yet, and the choice of those that make up the next one. */
#pragma once

#include "runtime/queued_op.h"

void queue_push(QueuedOp* op);

/* The ops from here on belong to a new call. */
void queue_begin_call(void);

/* The caller has given pending work its chance to run. Turns count only if ops were queued in them.
 */
void queue_end_turn(void);

uint32_t queue_turns_since(uint32_t turn);

const OpList* queue_ops(void);

/* Whether the oldest op belongs to a call that has ended. */
bool queue_has_finished_call(void);

/* Moves to `job` the writer of a tensor, all that this needs, and its siblings: the other readers
 * of the released results among them. A tensor that the caller holds, as it does weights, makes no
 * siblings of its readers. */
void queue_take_for(const Tensor* tensor, OpList* job);

/* The same for the oldest op, with the siblings of its own turn. */
void queue_take_oldest(bool may_cut_call, OpList* job);

void queue_reset(void);
