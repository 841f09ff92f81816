/* General matrix multiplication (GEMM) of left-hand rows with packed weights. A microkernel keeps
 * MR rows by NR columns of sums in registers. */
#pragma once

#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/packing.h"

typedef struct Gemm Gemm;

/* Both pointers are at column 0 of a tile's first row. Strides count floats. */
typedef struct {
  const float* left;
  size_t left_stride;
  float* out;
  size_t out_stride;
} GemmRows;

/* In an indirect GEMM, each left-hand row is `runs` equal pieces. A group has gemm_group_rows rows,
 * and a pointer for each piece of each; those past the tile's last row must be readable too. */
typedef struct {
  const float** pointers;
  size_t offset;      /* In bytes, added to every pointer. */
  const float* zeros; /* What the pointers of padding point at, or NULL. */
} RowGroup;

typedef struct {
  const RowGroup* groups;
  size_t runs;
  float* out;
  size_t out_stride;
} IndirectRows;

/* Both compute a tile whose sums have at least one term, with its epilogue. */
typedef void DirectLoop(const Gemm* gemm, const Epilogue* epilogue, Tile tile, GemmRows rows);
typedef void IndirectLoop(const Gemm* gemm, const Epilogue* epilogue, Tile tile, IndirectRows rows);

/* What a row of the table in microkernels.c stands for. */
typedef struct {
  size_t mr, nr;
  size_t panel_columns; /* Of its packing. NR is a whole number of them. */
  /* They take whatever the loops have no kernel for, at the same MR. */
  const struct XnnpackKernels* xnnpack;
  DirectLoop* multiply;
  IndirectLoop* multiply_indirect;
} Microkernel;

/* The ways around products with zero, which a tile tries before its microkernel. */
typedef struct {
  bool skips_zeros;
  const struct PrunedWeights* pruned; /* Or NULL. */
  size_t percent;                     /* The cost that skipping zeros has to beat. */
} Sparsity;

/* Of our own microkernels. */
typedef struct {
  bool residual_in_registers, prefetches;
  size_t cached_rows; /* How many left-hand rows stay in the second-level cache. */
} UnrolledOptions;

struct Gemm {
  PackedWeights weights;
  const Microkernel* kernel;
  bool large_tiles;
  /* The most rows that a tile has, and the most columns that all its rows use before the next. */
  size_t tile_rows, block_columns;
  UnrolledOptions unrolled;
  Sparsity sparsity;
};

/* A GEMM with buffers in place of its pointers. */
typedef struct {
  Gemm unbound;
  Buffer packed, pruned, non_finite;
} GemmPlan;

enum { LONG_TILE_ROWS = 120, MOST_TILE_ROWS = 192 };

/* Leaving out zeros has to bring the cost under this share of the dense GEMM's. */
enum { MOST_SPARSE_PERCENT = 85 };

typedef struct {
  size_t depth, columns;
  size_t run; /* How many adjacent values a left-hand row is read in. */
} GemmShape;

/* Rough cycles for one row, on the best microkernel. */
uint64_t gemm_row_cycles(GemmShape shape);

/* Whether the narrow microkernel is that one. */
bool prefers_narrow(GemmShape shape);

/* Our own microkernel, at either width. */
const Microkernel* unrolled_microkernel(bool wide);

/* Picks the microkernel, for weights that the caller packs. */
Gemm gemm_choose(StepBuilder* step, GemmShape shape);

/* The same, and packs `count` matrices that follow one another in a tensor. */
GemmPlan gemm_prepare(StepBuilder* step, const Operand* weights, const WeightsView* view,
                      size_t count, size_t run);

/* The same for rows that lie whole in memory, with the options that only gemm_multiply has. */
GemmPlan gemm_prepare_direct(StepBuilder* step, const Operand* weights, const WeightsView* view,
                             size_t count, const EpiloguePlan* epilogue);

Gemm gemm_bind(const Task* task, const GemmPlan* plan);

/* Computes a tile, with the epilogue unless that is NULL. */
void gemm_multiply(const Gemm* gemm, const Epilogue* epilogue, Tile tile, GemmRows rows);

size_t gemm_group_rows(const Gemm* gemm);

void gemm_multiply_indirect(const Gemm* gemm, const Epilogue* epilogue, Tile tile,
                            IndirectRows rows);

/* The microkernels read a left-hand row as adjacent values, so a transposed one is copied first.
 * `rows` and `columns` are those of the source. */
void transpose_floats(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
                      size_t to_stride);
