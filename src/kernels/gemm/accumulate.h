/* A microkernel that adds to sums in memory, and takes its weights at any strides. XNNPACK's start
 * each sum anew, and read only whole panels. */
#pragma once

#include "kernels/width.h"

typedef struct {
  const float *left, *weights;
  float* sums;
  size_t rows, terms;
  size_t columns; /* The last panel of NR is read and written whole. */
  Stride left_stride, sums_stride;
  Stride term_stride, panel_stride; /* Of the weights. */
} Accumulation;

/* An odd number of cache lines, so that the rows do not compete for the same cache sets. */
static inline size_t sums_stride(size_t columns) {
  enum { LINE_FLOATS = 16 };
  return (divide_up(columns, LINE_FLOATS) | 1) * LINE_FLOATS;
}

typedef enum { SMALL_TILES, LARGE_TILES, WIDE_TILES } TileSize;

TileSize choose_accumulation_tiles(StepBuilder* step);

/* Each sum takes its terms in order, so the tiles change no result. */
void accumulate(Accumulation job, TileSize tiles);
