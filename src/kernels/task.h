/* What a kernel's loops are given when they run. */
#pragma once

#include "ir/node.h"

typedef struct {
  const Node* node;
  const void* args;       /* What the kernel's prepare decided. */
  void* const* addresses; /* Of every slot, in this run. */
  size_t thread;          /* No two running tasks share it. */
  size_t round, rounds;   /* See step_add_rounds. */
} Task;

typedef struct {
  size_t begin, end;
} Interval;

/* One of `parts` nearly equal parts of `count` things. It may be empty. */
Interval part_of(size_t count, size_t part, size_t parts);

Interval round_part(const Task* task, size_t count);

static inline bool is_last_round(const Task* task) {
  return task->round + 1 == task->rounds;
}

/* Computes items [begin, end) of a stage, on any thread, with 128 KB of stack. It cannot fail or
 * allocate, and writes only to its step's outputs and scratch, which start as garbage unless its op
 * says otherwise. */
typedef void RangeFunction(const Task* task, size_t begin, size_t end);

/* Scratch of which each thread has its own. */
typedef struct {
  uint32_t first_slot;
} ThreadBuffer;

static inline void* buffer_data(const Task* task, Buffer buffer) {
  return (void*)((uintptr_t)task->addresses[buffer.slot] + buffer.offset);
}

static inline void* thread_data(const Task* task, ThreadBuffer buffer) {
  return task->addresses[buffer.first_slot + task->thread];
}

static inline const void* input_data(const Task* task, size_t index) {
  return buffer_data(task, task->node->inputs[index].buffer);
}

static inline void* output_data(const Task* task, size_t index) {
  return buffer_data(task, task->node->outputs[index].buffer);
}

/* An input with its `data` set. */
static inline Operand bound_input(const Task* task, size_t index) {
  Operand operand = task->node->inputs[index];
  operand.data = buffer_data(task, operand.buffer);
  return operand;
}
