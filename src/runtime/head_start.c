#include "runtime/head_start.h"

#include "ir/record.h"
#include "runtime/numbering.h"

/* A plan gains a point of trust when it was rightly expected, and starts early only with trust
 * above zero. So a program that keeps changing its course wastes work on few of its jobs. */
enum { TRUST_AFTER_WASTE = -16 };

static struct {
  bool has_seen_first_op;
  CachedPlan* cached;
  Run* run;                      /* NULL if the plan is only watched. */
  size_t word_count, slot_count; /* Of the plan's batch, as far as it has been recorded. */
  bool stalled;                  /* Memory ran out, and the job will try again. */
} head;

static void expect(const QueuedOp* first) {
  const Engine* engine = engine_facts();
  Batch batch;
  if (engine->threads == 1 || first->program != 0 || number_ops(first, &batch) != TFX_OK) return;
  CachedPlan* cached = plan_that_begins_with(batch.words, batch.word_count);
  if (cached == NULL || !cached->plan.has_workspace) return;
  if (cached->plan.engine_version != engine->version || !engine_allows(engine, "head_start"))
    return;
  head.cached = cached;
  cached->entry->pins++;
  head.run = cached->trust > 0 ? run_open(cached) : NULL;
  if (head.run != NULL && run_allocate_workspace(head.run) != TFX_OK) {
    run_close(head.run);
    head.run = NULL;
  }
}

static bool is_input(uint32_t slot) {
  return head.run->plan->slots[slot].role == INPUT_SLOT;
}

/* Whether a record is the plan's next, on the tensors that its slots have stood for so far. */
static bool is_expected(const QueuedOp* op, const int32_t* expected) {
  if (op->program != 0 || head.word_count + op->word_count > head.cached->word_count) return false;
  size_t id_index = 1 + RECORD_HEADER_WORDS, value = 0;
  for (size_t at = 0; at < op->word_count; at++) {
    if (at != id_index || value == op->value_count) {
      if (op->words[at] != expected[at]) return false;
      continue;
    }
    const uint32_t slot = expected[at];
    const TfxId tensor = op->operands[value++].tensor;
    if (slot <= head.slot_count && head.run->bindings[slot].tensor != tensor) return false;
    if (is_input(slot) && !tensor_is_ready(tensor_of(tensor))) return false;
    id_index += operand_words(op->words + at);
  }
  return true;
}

/* The op may be dropped while the workers read its inputs, so the head start holds them too. */
static void bind_new_slots(const QueuedOp* op, const int32_t* expected) {
  const int32_t* operand = expected + 1 + RECORD_HEADER_WORDS;
  for (size_t value = 0; value < op->value_count; value++, operand += operand_words(operand)) {
    const uint32_t slot = operand[OPERAND_ID];
    if (slot <= head.slot_count) continue;
    head.slot_count = slot;
    head.run->bindings[slot].tensor = op->operands[value].tensor;
    if (is_input(slot)) tensor_of(op->operands[value].tensor)->readers++;
  }
  head.word_count += op->word_count;
}

static bool can_start_next(const Run* run) {
  if (head.stalled || run->end_started == run->plan->step_count) return false;
  const Node* node = run->plan->steps[run->end_started].node;
  /* Values such as indices are safe only once the step's own record has been checked. */
  const bool checked =
      ops[node->op].traits < FIRST_READ || node->outputs->buffer.slot <= head.slot_count;
  return checked && run_next_has_inputs(run);
}

void head_start_follow(const QueuedOp* op, bool may_begin) {
  if (!head.has_seen_first_op && may_begin) expect(op);
  head.has_seen_first_op = true;
  Run* run = head.run;
  if (run == NULL) return;
  /* An op that is not expected may be one that the job leaves out. */
  const int32_t* expected = (const int32_t*)head.cached->entry->key + head.word_count;
  if (!is_expected(op, expected)) return;
  bind_new_slots(op, expected);
  const size_t started = run->end_started;
  while (can_start_next(run)) head.stalled = run_start_next(run) != TFX_OK;
  if (run->end_started != started) pool_work(&run->pool_job, &(uint32_t){0});
}

static void release_inputs(void) {
  for (uint32_t slot = 1; slot <= head.slot_count; slot++) {
    if (!is_input(slot)) continue;
    Tensor* tensor = tensor_of(head.run->bindings[slot].tensor);
    tensor->readers--;
    tensor_collect(tensor);
  }
}

static bool has_numbered_inputs(void) {
  for (uint32_t slot = 1; slot <= head.slot_count; slot++) {
    if (is_input(slot) && head.run->bindings[slot].tensor != numbered_slot(slot)->tensor) {
      return false;
    }
  }
  return true;
}

static void end(void) {
  if (head.cached != NULL) head.cached->entry->pins--;
  head = (__typeof__(head)){0};
}

Run* head_start_take(const CachedPlan* cached) {
  if (cached != head.cached || !has_numbered_inputs()) {
    head_start_cancel();
    return NULL;
  }
  Run* run = head.run;
  release_inputs();
  head.cached->trust += head.cached->trust <= 0;
  end();
  return run;
}

void head_start_cancel(void) {
  if (head.run != NULL) {
    if (head.run->end_started != 0) head.cached->trust = TRUST_AFTER_WASTE;
    run_restart(head.run);
    release_inputs();
    run_close(head.run);
  }
  end();
}
