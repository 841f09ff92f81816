/* The dataflow graph that rules rewrite. */
#pragma once

#include "ir/expression.h"
#include "planner/plan.h"

typedef struct Step {
  Node* node;
  struct Step *previous, *next;
} Step;

typedef struct {
  Step* producer; /* NULL for a value from outside, or one that stays inside a step. */
  uint32_t uses;  /* Operands that read it. */
  bool claimed;   /* The caller can read it after the flush, so it must be made. */
  bool ready;     /* Its values are known while planning. */
  bool constant;  /* It is ready, and will serve later runs too, as weights do. */
  size_t bytes;   /* If a step makes it. */
} Value;

typedef struct {
  const Batch* batch;
  const Engine* engine;
  Arena* arena;  /* The plan's. */
  Arena work;    /* For the steps and the values. */
  Step ends;     /* ends.next is the first step, and ends.previous the last. */
  Value* values; /* By slot. */
  size_t value_count, value_capacity;
  size_t record_count;
  const Guard* guards;
} Graph;

/* Fills a graph that has its first three fields. */
Status graph_build(Graph* graph);

/* Makes room for whatever one rule allocates, so that no rule can fail. */
Status graph_reserve_for_rule(Graph* graph);

/* Returns zeroed memory out of that room. */
void* graph_take(Graph* graph, size_t bytes);

/* The step of that op which makes this operand, with the same dtype, or NULL. */
Step* producer_of(const Graph* graph, const Operand* operand, OpCode op);

/* The same, if it also gives the operand's shape. */
Step* producer_with_shape(const Graph* graph, const Operand* operand, OpCode op);

/* Whether nothing but `uses` operands can ever see this value. */
bool is_private(const Graph* graph, const Operand* operand, uint32_t uses);

/* How many inputs of a node read this value under this dtype. */
uint32_t uses_within(const Node* node, const Operand* operand);

/* Both leave a guard when they say yes. */
bool known_scalar(Graph* graph, const Operand* operand, float* value);
bool known_bounded(Graph* graph, const Operand* operand, float largest_magnitude);

/* Of a value that is ready. It leaves a guard for either answer. */
bool has_room_to_pack(Graph* graph, uint32_t slot);

bool guard_holds(const Guard* guard, const Batch* batch);

/* Points a reading operand at another value. */
void replace_input(Graph* graph, Operand* input, Operand replacement);

/* Gives a node other inputs, which may be among its present ones. */
void replace_inputs(Graph* graph, Node* node, const Operand* inputs, size_t count);

/* Returns a copy of the node's parameters, which it now uses, to be changed. */
int32_t* edit_params(Graph* graph, Node* node);

/* Gives an operand new dimensions, to be filled in. */
int32_t* new_dims(Graph* graph, Operand* operand, int32_t rank);

/* Makes a step's output a new value, of the operand's present size. */
void make_temporary(Graph* graph, Step* step);

void move_before(Step* step, Step* place);

/* Ends `first`, whose result `joint` the caller has merged with `second`'s node into `merged`. */
void merge_steps(Graph* graph, Step* first, const Operand* joint, Step* second, Node* merged);

/* Removes the steps whose results nobody can read. */
void drop_unread(Graph* graph);

/* Takes a node's inputs out of their values' counts of uses. */
void forget_uses(Graph* graph, const Node* node);
