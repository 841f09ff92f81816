/* One output row of a depthwise convolution. */
#pragma once

#include "ir/window.h"
#include "kernels/gemm/channel_ops.h"
#include "kernels/width.h"

/* Weights are packed by groups of `lanes` channels, four or in a wide row eight, with those of each
 * tap together. A partial last group overlaps the one before it, so that no lane is idle and no
 * store is partial. */
static inline size_t group_start(size_t group, size_t channels, size_t lanes) {
  return channels < lanes ? 0 : min_size(group * lanes, channels - lanes);
}

/* Fewer than four channels repeat to fill three groups, which end on a whole pixel. */
enum { THIN_GROUPS = 3 };

static inline size_t group_count(size_t channels, size_t lanes) {
  return channels < LANES ? THIN_GROUPS : divide_up(channels, lanes);
}

typedef struct DepthwiseRow {
  WindowAxis width;
  size_t channels;
  Stride in_stride, out_stride; /* Between pixels. */
  const float* packed;
  size_t lanes, group_floats;
  ChannelOps ops;
  /* The output pixels whose whole windows can be read, padding included, and their loop. */
  TapRange whole;
  void (*compute_whole)(const struct DepthwiseRow* row, float* out);
  bool writes_past_row; /* By up to three floats. */
  /* For the loop over spans of pixels; see pixels.h. */
  size_t window_kind, spacing, most_pixels;
  bool skips_padding; /* The rows hold no padding, and the loops leave it out. */
  /* The input rows that are not padding, each at its pixel 0, and the first's place in the window.
   */
  const float* const* rows;
  size_t row_count, first_row;
} DepthwiseRow;

static inline size_t in_pixel_floats(const DepthwiseRow* row) {
  return row->in_stride.bytes / sizeof(float);
}

/* Sets `compute_whole`, for a row that has its `whole` pixels. */
void choose_row_loop(StepBuilder* step, DepthwiseRow* row);

/* The slow loop, which takes any pixels of a row. */
void depthwise_edge_pixels(const DepthwiseRow* row, int32_t begin, int32_t end, float* out);

void depthwise_row(const DepthwiseRow* row, float* out);
