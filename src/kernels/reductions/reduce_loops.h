/* The inner loops of the reducer, one set for each way to combine two values. */
#pragma once

#include "kernels/reductions/reduce.h"

/* For each dtype, the folds are in the order of Reduction. */
typedef enum {
  FOLD_SUM,
  FOLD_PRODUCT, /* It has no loops here: see product.c. */
  FOLD_MAX,
  FOLD_MIN,
  FOLD_INT_SUM,
  FOLD_INT_PRODUCT,
  FOLD_INT_MAX,
  FOLD_INT_MIN,
  FOLD_COUNT
} Fold;

/* A matrix of 32-bit values, to be reduced along its rows or down its columns. */
typedef struct {
  const int32_t* from;
  int32_t* to;
  size_t rows, columns;
  size_t stride;      /* Between rows, in elements. */
  size_t matrices;    /* How many lie one after another, down columns only. */
  float scale;        /* Multiplies each term of a float sum. */
  bool fetches_first; /* Down columns only: each matrix is brought into the cache in order. */
} FoldBlock;

typedef void (*FoldLoop)(const FoldBlock* block);

typedef struct {
  FoldLoop along_rows;   /* Writes one value for each row. */
  FoldLoop down_columns; /* Writes one value for each column. */
} FoldLoops;

extern const FoldLoops fold_loops[FOLD_COUNT];
