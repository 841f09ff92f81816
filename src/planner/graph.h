/* The dataflow graph that rules rewrite. */
#pragma once

#include "planner/plan.h"

/* The slot of a concat's input that its producer writes in place. */
#define NO_SLOT UINT32_MAX

typedef struct Step {
  Node* node;
  struct Step *previous, *next;
  bool placed; /* As in PlanStep. */
  size_t write_offset;
} Step;

typedef struct {
  Step* producer; /* NULL for a value from outside, or one that stays inside a step. */
  uint32_t uses;  /* Operands that read it. */
  bool claimed;   /* The caller can read it after the flush, so it must be made. */
  bool ready;     /* Its values are known while planning. */
  bool internal;  /* It stays inside a step. */
  bool steady;    /* It is likely to have the same values in the next batch. */
  size_t bytes;   /* If a step makes it. */
} Value;

/* A fact about a tensor's values that a rule relied on. A replay checks it first. */
typedef struct Guard {
  struct Guard* next;
  uint32_t slot;
  enum { GUARD_SCALAR, GUARD_FINITE } kind;
  int32_t bits;
} Guard;

typedef struct {
  const Batch* batch;
  Arena arena; /* Becomes the plan's. */
  Step ends;   /* ends.next is the first step, and ends.previous the last. */
  Value* values;
  size_t value_count, value_capacity;
  size_t record_count;
  Guard* guards;
} Graph;

/* Steps and values are scratch memory. The arena needs freeing whatever the status. */
Status graph_build(Graph* graph, const Batch* batch);

/* Makes room for whatever one rule allocates, so that no rule can fail. */
Status graph_reserve_for_rule(Graph* graph);

/* The step of that op which makes this operand, with the same dtype, or NULL. */
Step* producer_of(const Graph* graph, const Operand* operand, OpCode op);

/* The same, if it also gives the operand's shape. */
Step* producer_with_shape(const Graph* graph, const Operand* operand, OpCode op);

/* Whether nothing but `uses` operands can ever see this value. */
bool is_private(const Graph* graph, const Operand* operand, uint32_t uses);

/* How many inputs of a node, and of all that is merged into it, read this value. */
uint32_t uses_within(Node* node, const Operand* operand);

/* Both leave a guard when they say yes. */
bool known_scalar(Graph* graph, const Operand* operand, float* value);
bool known_finite(Graph* graph, const Operand* operand);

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

typedef void (*OperandVisitor)(Operand* operand, void* context);

/* Visits the inputs of a node and of all that is merged into it. */
void visit_inputs(Node* node, OperandVisitor visit, void* context);
