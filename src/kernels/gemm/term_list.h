/* The terms of pairs of left-hand rows, without those where both rows are zero. */
#pragma once

#include "kernels/simd.h"

enum { MOST_LISTED_TERMS = 60 * 128 };

/* A list has three columns, each with room for the excess of a vector's store. */
enum { LIST_LENGTH = MOST_LISTED_TERMS + LANES };

typedef struct {
  const float* weights[LIST_LENGTH]; /* The row of weights that each term multiplies. */
  float first[LIST_LENGTH], second[LIST_LENGTH];
} TermList;

/* The rows of weights lie this far apart, times the width of width.h. */
enum { LISTED_ROW_FLOATS = 24 };

/* Lists a pair's terms from index `count` on, pads them with zeros to a multiple of four, and
 * returns the new count. `weights` is the row of term 0. */
size_t list_terms(TermList* list, size_t count, const float* first, const float* second,
                  size_t depth, const float* weights, size_t width);
