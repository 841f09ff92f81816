#include "runtime/queue.h"

/* Siblings are taken from the calls that begin within about 2,000 records, so that a long loop does
 * not go whole. */
enum { SIBLING_WORDS = 40000 };

static struct {
  OpList ops;
  uint64_t position, open_call;
  uint32_t turn;
  bool has_op_in_turn;
} queue;

void queue_push(QueuedOp* op) {
  op->position = queue.position;
  op->call = queue.open_call;
  op->turn = queue.turn;
  op_move(op, &queue.ops);
  queue.position += op->word_count;
  queue.has_op_in_turn = true;
}

void queue_begin_call(void) {
  queue.open_call = queue.position;
}

void queue_end_turn(void) {
  queue.turn += queue.has_op_in_turn;
  queue.has_op_in_turn = false;
}

uint32_t queue_turns_since(uint32_t turn) {
  return queue.turn - turn;
}

const OpList* queue_ops(void) {
  return &queue.ops;
}

bool queue_has_finished_call(void) {
  return queue.ops.first != NULL && queue.ops.first->call != queue.open_call;
}

typedef struct {
  uint64_t end_call;  /* Siblings are of earlier calls, */
  uint32_t least_age; /* and at least this many turns old. */
  QueuedOp *to_visit, *earliest;
  size_t count;
} Selection;

static void mark(Selection* selection, QueuedOp* op) {
  if (op->is_marked) return;
  op->is_marked = true;
  op->next_to_visit = selection->to_visit;
  selection->to_visit = op;
  selection->count++;
  if (op->position < selection->earliest->position) selection->earliest = op;
}

static void visit(Selection* selection, const QueuedOp* op) {
  for (size_t i = 0; i < op->input_count; i++) {
    if (is_in_queue(op_input(op, i))) mark(selection, op_input(op, i)->writer);
  }
  for (size_t i = 0; i < op->output_count; i++) {
    const Tensor* result = op_output(op, i);
    for (const Use* use = result->uses; use != NULL && result->claims == 0; use = use->next) {
      if (use->op->call >= selection->end_call) continue;
      if (queue_turns_since(use->op->turn) >= selection->least_age) mark(selection, use->op);
    }
  }
}

static void take(QueuedOp* start, Selection selection, OpList* job) {
  selection.earliest = start;
  mark(&selection, start);
  while (selection.to_visit != NULL) {
    const QueuedOp* op = selection.to_visit;
    selection.to_visit = op->next_to_visit;
    visit(&selection, op);
  }
  for (QueuedOp *op = selection.earliest, *later = NULL; selection.count != 0; op = later) {
    later = op->later;
    if (!op->is_marked) continue;
    op->is_marked = false;
    op_move(op, job);
    selection.count--;
  }
}

void queue_take_for(const Tensor* tensor, OpList* job) {
  take(tensor->writer, (Selection){.end_call = tensor->writer->position + SIBLING_WORDS}, job);
}

void queue_take_oldest(bool may_cut_call, OpList* job) {
  QueuedOp* oldest = queue.ops.first;
  uint64_t end_call = oldest->position + SIBLING_WORDS;
  if (!may_cut_call && queue.open_call < end_call) end_call = queue.open_call;
  take(oldest, (Selection){.end_call = end_call, .least_age = queue_turns_since(oldest->turn)},
       job);
}

void queue_reset(void) {
  ops_reset(&queue.ops);
  queue = (__typeof__(queue)){0};
}
