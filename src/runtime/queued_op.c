#include "runtime/queued_op.h"

#include "base/memory.h"
#include "ir/record.h"
#include "runtime/words.h"

static uint64_t all_words;
static bool some_job_changed;
/* The ops that may have become useless. A chain of ops can be too long for recursion. */
static QueuedOp* suspects;

static QueuedOp* new_op(uint32_t input_count, uint32_t output_count, size_t own_words) {
  if (tensors_reserve(output_count) != TFX_OK) return NULL;
  const uint64_t operand_count = (uint64_t)input_count + output_count;
  QueuedOp* op =
      memory_allocate(sizeof *op + operand_count * sizeof(Use) + own_words * sizeof(int32_t));
  if (op == NULL) return NULL;
  clear_struct(op, sizeof *op);
  op->input_count = input_count;
  op->output_count = output_count;
  return op;
}

static void add_input(QueuedOp* op, size_t index, TfxId id) {
  Tensor* tensor = tensor_of(id);
  op->operands[index] = (Use){id, op, tensor->uses};
  tensor->readers++;
  if (is_in_queue(tensor)) tensor->uses = &op->operands[index];
}

static void add_output(QueuedOp* op, size_t index, size_t bytes) {
  Tensor* tensor = tensor_add(bytes);
  tensor->writer = op;
  op->operands[index] = (Use){.tensor = tensor->id};
}

QueuedOp* op_from_record(const int32_t* words, size_t count, const Node* node) {
  QueuedOp* op = new_op(node->input_count, node->output_count, 1 + count);
  if (op == NULL) return NULL;
  op->value_count = op->input_count + op->output_count;
  int32_t* own = (int32_t*)(op->operands + op->value_count);
  own[0] = (int32_t)count;
  copy_words(own + 1, words, count);
  for (uint32_t value = 0; value < op->value_count; value++) {
    const Operand* operand = &node->inputs[value];
    own[1 + record_id_index(words, operand)] = (int32_t)value;
    if (value < op->input_count) {
      add_input(op, value, operand->buffer.slot);
    } else {
      add_output(op, value, operand_bytes(operand));
    }
  }
  op->words = own;
  op->record_count = 1;
  all_words += op->word_count = 1 + count;
  return op;
}

static size_t bytes_of_operand(const int32_t* operand) {
  size_t bytes = dtype_bytes((TfxDtype)operand[OPERAND_DTYPE]);
  for (int32_t axis = 0; axis < operand[OPERAND_RANK]; axis++) {
    bytes *= operand[OPERAND_HEADER_WORDS + axis];
  }
  return bytes;
}

static void add_outputs_of(QueuedOp* op, const int32_t* record) {
  const int32_t* operand = record + RECORD_HEADER_WORDS;
  for (size_t i = 0; i < record_operand_count(record); i++, operand += operand_words(operand)) {
    const uint32_t value = operand[OPERAND_ID];
    if (i >= (size_t)record[RECORD_INPUTS] && value < op->input_count + op->output_count) {
      add_output(op, value, bytes_of_operand(operand));
    }
  }
}

QueuedOp* op_from_program(TfxId id, const TfxId* inputs) {
  const RecordedProgram* program = tensor_of(id)->data;
  QueuedOp* op = new_op(program->input_count, program->output_count, 0);
  if (op == NULL) return NULL;
  op->program = id;
  tensor_of(id)->readers++;
  op->value_count = program->value_count;
  op->words = program->words;
  all_words += op->word_count = (tensor_of(id)->bytes - sizeof *program) / sizeof(int32_t);
  for (size_t i = 0; i < op->input_count; i++) add_input(op, i, inputs[i]);
  for (size_t at = 0; at < op->word_count; at += 1 + op->words[at], op->record_count++) {
    add_outputs_of(op, op->words + at + 1);
  }
  return op;
}

static void unlink_op(QueuedOp* op) {
  *(op->earlier != NULL ? &op->earlier->later : &op->list->first) = op->later;
  *(op->later != NULL ? &op->later->earlier : &op->list->last) = op->earlier;
}

void op_move(QueuedOp* op, OpList* list) {
  if (op->list != NULL) unlink_op(op);
  op->list = list;
  op->earlier = list->last;
  op->later = NULL;
  *(list->last != NULL ? &list->last->later : &list->first) = op;
  list->last = op;
}

static void suspect(QueuedOp* op) {
  if (op->list->job != NULL) op->list->has_changed = some_job_changed = true;
  if (op->is_marked || op->list->is_running) return;
  op->is_marked = true;
  op->next_to_visit = suspects;
  suspects = op;
}

static void let_go(Tensor* tensor) {
  if (tensor->writer == NULL) {
    tensor_collect(tensor);
  } else if (!tensor_is_ready(tensor)) {
    suspect(tensor->writer);
  }
}

static void end_hold(TfxId id) {
  if (id == 0) return;
  tensor_of(id)->readers--;
  let_go(tensor_of(id));
}

static TfxId take_former(Tensor* tensor) {
  const TfxId former = tensor->former;
  tensor->former = 0;
  return former;
}

static bool can_be_restored(const Tensor* tensor) {
  return tensor->claims != 0 || tensor->successors != 0;
}

/* Earlier values matter only through this one, so the chain of them goes too. */
static void forget_former(Tensor* tensor) {
  for (TfxId id = take_former(tensor), earlier = 0; id != 0; id = earlier) {
    Tensor* former = tensor_of(id);
    former->successors--;
    earlier = can_be_restored(former) ? 0 : take_former(former);
    end_hold(id);
  }
}

static bool is_useful(const QueuedOp* op) {
  for (size_t i = 0; i < op->output_count; i++) {
    const Tensor* result = op_output(op, i);
    if (!tensor_is_ready(result) && tensor_is_needed(result, 0)) return true;
  }
  return false;
}

static void forget_use(const Use* use) {
  Use** link = &tensor_of(use->tensor)->uses;
  while (*link != use) link = &(*link)->next;
  *link = use->next;
}

static void free_op(QueuedOp* op) {
  unlink_op(op);
  all_words -= op->word_count;
  memory_free(op);
}

static void remove_op(QueuedOp* op) {
  for (size_t i = 0; i < op->output_count; i++) {
    Tensor* result = op_output(op, i);
    result->writer = NULL;
    result->is_awaited = false;
    tensor_collect(result);
  }
  for (size_t i = op->input_count; i-- > 0;) {
    if (is_in_queue(op_input(op, i))) forget_use(&op->operands[i]);
    end_hold(op->operands[i].tensor);
  }
  end_hold(op->program);
  free_op(op);
}

static void remove_useless(void) {
  while (suspects != NULL) {
    QueuedOp* op = suspects;
    suspects = op->next_to_visit;
    if (is_useful(op)) {
      op->is_marked = false;
    } else {
      remove_op(op);
    }
  }
}

void op_publish(Tensor* result, void* data) {
  tensor_swap_data(result, data);
  result->is_timed = false;
  /* It may have been the last of its job's results that is needed. */
  suspect(result->writer);
  forget_former(result);
  remove_useless();
}

void ops_collect_for(Tensor* tensor) {
  if (!can_be_restored(tensor)) forget_former(tensor);
  let_go(tensor);
  remove_useless();
}

void ops_collect_in(OpList* list) {
  list->is_running = false;
  for (QueuedOp* op = list->first; op != NULL; op = op->later) suspect(op);
  remove_useless();
}

bool ops_take_change(void) {
  const bool changed = some_job_changed;
  some_job_changed = false;
  return changed;
}

uint64_t ops_word_count(void) {
  return all_words;
}

void ops_reset(OpList* list) {
  while (list->first != NULL) free_op(list->first);
}
