/* The nodes and parameters of the norms, of attention and of fused sums, which only the planner
 * makes. */
#pragma once

#include "ir/node.h"

/* Each row is scaled by r = 1 / sqrt(variance + epsilon). The orders of the products overflow and
 * cancel in different places, so a norm keeps the one that it was written in. */
typedef enum {
  NORM_SCALES_CENTERED, /* (x - mean) * (gain * r) + offset */
  NORM_GAINS_FIRST,     /* ((x - mean) * gain) * r */
  NORM_FOLDS_MEAN       /* x * (gain * r) + (offset - mean * (gain * r)) */
} NormOrder;

/* Of layer_norm and rms_norm, whose rows lie along the last axis of their output. Input 0 is x. The
 * mean of an rms_norm is zero. */
typedef struct {
  NormOrder order;
  Float32 epsilon;
  int32_t gain, offset; /* The input that has a value for each column, or 0 if there is none. */
} NormParams;

enum { SHORTEST_NORM_ROW = 16 };

enum { COLUMNS, ROWS, FIRST_BATCH_AXIS, MOST_STACK_AXES = 8 };

typedef struct {
  size_t size, stride;
} StackAxis;

/* Where some matrices lie in a tensor, in elements. The axes come innermost first. */
typedef struct {
  size_t offset, rank;
  StackAxis axes[MOST_STACK_AXES];
} MatrixStack;

enum { QUERIES, KEYS, VALUES, ATTENTION_INPUTS };

/* softmax(queries x keys) x values, where `scores` and `mix` are the two matMuls with their
 * epilogues. The node's inputs are the tensors that hold the three stacks, and then those of the
 * epilogues. The columns of the queries and of the result are adjacent. */
typedef struct {
  Node node;
  const Node *scores, *mix;
  MatrixStack inputs[ATTENTION_INPUTS], result;
} AttentionNode;

/* A matMul whose right-hand matrices are read where they lie in input 1. Their columns are
 * adjacent, or else their rows. Each serves `sharers` consecutive left-hand matrices. */
typedef struct {
  Node node;
  MatrixStack right;
  size_t sharers;
} StridedMatmulNode;

/* The input of moments is [outer, length, inner]. Its means and its variances are [outer, inner].
 */
typedef struct {
  int32_t length, inner;
} MomentsParams;

/* A reduce of the result of an elementwise node, which is never stored whole. It has the inputs of
 * `chain`, and the parameters of the reduce, whose own input was `terms`. */
typedef struct {
  Node node;
  const Node* chain;
  const Operand* terms;
} ChainReduceNode;
