/* Packed weights, in the layout that XNNPACK's GEMM microkernels read. */
#pragma once

#include "ir/window.h"

/* The first word of a packing's format. */
typedef enum {
  PACKED_PANELS,
  PACKED_PRUNED,
  PACKED_INT8,
  PACKED_WINOGRAD,
  PACKED_WINOGRAD_ROWS,
  PACKED_DEPTHWISE
} PackingKind;

/* A matrix inside a tensor. Its rows are the input channels of each tap in turn, and its columns
 * the output channels. Strides count floats. */
typedef struct {
  ptrdiff_t offset;
  size_t taps[WINDOW_AXES];
  ptrdiff_t tap_strides[WINDOW_AXES];
  size_t inputs, outputs;
  ptrdiff_t input_stride, output_stride;
} WeightsView;

static inline WeightsView matrix_view(size_t rows, size_t columns, bool transposed) {
  return (WeightsView){
      .taps = {1, 1, 1},
      .inputs = rows,
      .outputs = columns,
      .input_stride = transposed ? 1 : (ptrdiff_t)columns,
      .output_stride = transposed ? (ptrdiff_t)rows : 1,
  };
}

/* The view of a filter of shape [taps..., inputs, outputs]. */
WeightsView filter_view(const Window* window, size_t inputs, size_t outputs);

static inline size_t view_depth(const WeightsView* view) {
  return view->taps[DEPTH] * view->taps[HEIGHT] * view->taps[WIDTH] * view->inputs;
}

/* Where the matrix of one tap starts. Taps are numbered in row-major order. */
ptrdiff_t view_tap_offset(const WeightsView* view, size_t tap);

/* Everything that a packing depends on besides its tensor's values. */
typedef struct {
  PackingKind kind;
  size_t nr, count;
  WeightsView view;
} PackingFormat;

/* The columns of a full panel and of a narrow one. A wide tile goes down two full panels at once,
 * so that a change of width packs nothing anew. */
enum { NR = 8, NARROW_NR = 2, WIDE_NR = 2 * NR };

/* A matrix as panels of `nr` columns. Each panel starts with a row of zeros, from which the sums
 * start. A full panel then has one row after another. A narrow one has four rows of a column, then
 * the same of the other. */
typedef struct {
  float* values;
  size_t depth, columns, nr;
} PackedWeights;

static inline size_t panel_floats(PackedWeights weights) {
  return (weights.depth + 1) * weights.nr;
}

static inline uint64_t packed_floats(PackedWeights weights) {
  return ((uint64_t)weights.depth + 1) * round_up(weights.columns, weights.nr);
}

/* The panel that starts at a column. */
static inline float* panel_at(PackedWeights weights, size_t column) {
  return weights.values + column * (weights.depth + 1);
}

/* Where a weight is in a full panel. */
static inline float* packed_at(PackedWeights weights, size_t row, size_t column) {
  return panel_at(weights, column - column % NR) + (1 + row) * NR + column % NR;
}

/* One of several like matrices that follow one another. */
static inline PackedWeights nth_matrix(PackedWeights first, size_t index) {
  first.values += index * (size_t)packed_floats(first);
  return first;
}

/* Packs rows [row, end_row) of columns [begin, end) of a view, where `begin` starts a panel. */
void pack_block(const float* data, const WeightsView* view, size_t row, size_t end_row,
                size_t begin, size_t end, PackedWeights packed);

static inline void pack_columns(const float* data, const WeightsView* view, size_t begin,
                                size_t end, PackedWeights packed) {
  pack_block(data, view, 0, packed.depth, begin, end, packed);
}
