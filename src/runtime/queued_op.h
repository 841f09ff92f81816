/* Pending work is a graph of queued ops, each of which is one record or a whole program. An op
 * holds its inputs, and lives while one of its results is needed and has not been computed. */
#pragma once

#include "ir/node.h"
#include "runtime/tensor.h"

/* Records whose id words number their values, as tfx_replay describes. */
typedef struct {
  uint32_t input_count, output_count, value_count;
  int32_t words[]; /* Each record follows its length. */
} RecordedProgram;

typedef struct QueuedOp QueuedOp;

/* Ops in the order in which they were recorded: the queue, or a job. */
typedef struct {
  QueuedOp *first, *last;
  struct Job* job;  /* NULL for the queue. */
  bool is_running;  /* A run reads the ops' inputs, so all of the ops stay. */
  bool has_changed; /* A result has ceased to be needed. */
} OpList;

typedef struct Use {
  TfxId tensor;
  QueuedOp* op;
  struct Use* next; /* Of the same tensor. */
} Use;

struct QueuedOp {
  OpList* list;
  QueuedOp *earlier, *later;
  QueuedOp* next_to_visit;
  bool is_marked;
  /* The number of words that had been queued before this op, and before the first op of its call.
   * tfx_before_op says what a call is. */
  uint64_t position, call;
  uint32_t turn;        /* See queue_end_turn. */
  const int32_t* words; /* As a RecordedProgram's. */
  size_t word_count, record_count;
  TfxId program; /* The tensor that holds the words, or zero if the op itself does. */
  uint32_t input_count, output_count, value_count;
  Use operands[]; /* The inputs, and then the outputs. */
};

/* Both return an op that is in no list yet, or NULL if memory runs out. They claim a new tensor for
 * each output. The first takes a checked record, whose operands' slots are tensor ids. */
QueuedOp* op_from_record(const int32_t* words, size_t count, const Node* node);
QueuedOp* op_from_program(TfxId id, const TfxId* inputs);

static inline Tensor* op_input(const QueuedOp* op, size_t index) {
  return tensor_of(op->operands[index].tensor);
}

static inline Tensor* op_output(const QueuedOp* op, size_t index) {
  return tensor_of(op->operands[op->input_count + index].tensor);
}

/* Whether a tensor is to be written by an op that is in no job yet. */
static inline bool is_in_queue(const Tensor* tensor) {
  return tensor->writer != NULL && tensor->writer->list->job == NULL;
}

/* Makes the op the last of a list, and takes it out of any other. */
void op_move(QueuedOp* op, OpList* list);

/* Gives a result its values, or NULL if it is not needed. */
void op_publish(Tensor* result, void* data);

/* After a claim or a hold on the tensor has ended, frees all that lived only for its sake. */
void ops_collect_for(Tensor* tensor);

/* The same for the ops of a list that has stopped running. */
void ops_collect_in(OpList* list);

/* Whether any job's list has been marked as changed since the last call. */
bool ops_take_change(void);

/* Of all queued ops, in jobs or not. */
uint64_t ops_word_count(void);

/* Frees a list's ops, and leaves the tensors to tensors_reset. */
void ops_reset(OpList* list);
