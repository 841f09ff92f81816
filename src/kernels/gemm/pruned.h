/* A GEMM with pruned weights, of which most are zero. MediaPipe prunes three quarters of the
 * weights of some models. */
#pragma once

#include "kernels/gemm/gemm.h"

typedef struct {
  Buffer list;    /* Of the weights that are not zero, or none. */
  size_t percent; /* Of the dense GEMM's cost. MOST_SPARSE_PERCENT without a list. */
} Pruning;

/* Makes the list if a sample of the weights shows that it pays. `panels` is where they are packed.
 */
Pruning pruned_prepare(StepBuilder* step, PackedWeights packed, Buffer panels,
                       const Operand* weights, const WeightsView* view);

/* Computes a tile's whole panels, and returns their columns. It returns 0 for a tile of few rows,
 * and for one that is not finite, as zero times infinity is NaN. */
size_t multiply_pruned(const Gemm* gemm, const ChannelOps* ops, Tile tile, GemmRows rows);
