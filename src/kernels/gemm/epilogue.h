/* The elementwise ops that follow a GEMM or a depthwise convolution. Per-channel ones run in
 * registers, and the rest run as a program on each tile while it is in cache. */
#pragma once

#include "kernels/elementwise/program.h"
#include "kernels/gemm/channel_ops.h"

/* A program so common that the unrolled GEMM can run it in registers too: a residual add, and then
 * a clamp or a PReLU. */
typedef struct {
  const float* residual; /* Of the output's size, or NULL. */
  const float* slopes;   /* Per channel, or NULL. */
  bool clamps;
  float low, high;
} ResidualOps;

typedef struct {
  const Task* task;
  size_t channels;
  ChannelOps channel_ops;
  const Program* program;   /* May be NULL. */
  ResidualOps residual_ops; /* Stands for the program, if it has a residual or slopes. */
} Epilogue;

/* An epilogue with buffers in place of its pointers. */
typedef struct {
  Epilogue unbound;
  Buffer vectors[CLAMP]; /* For each ChannelOp. */
  Buffer residual, slopes;
} EpiloguePlan;

/* For a node whose last axis is its channels. */
EpiloguePlan epilogue_prepare(StepBuilder* step, const Node* node);

/* Lays the per-channel values out `times` over, for a kernel that takes several pixels for one. */
void epilogue_repeat(StepBuilder* step, EpiloguePlan* plan, size_t times);

void epilogue_drop_program(EpiloguePlan* plan);

Epilogue epilogue_bind(const Task* task, const EpiloguePlan* plan);

/* A rectangle of a GEMM's output. In a convolution its rows are pixels and its columns channels. */
typedef struct {
  size_t first_row, rows, first_column, columns;
} Tile;

static inline Tile first_columns(Tile tile, size_t most) {
  return (Tile){tile.first_row, tile.rows, tile.first_column, min_size(tile.columns, most)};
}

static inline Tile after_columns(Tile tile, size_t count) {
  return (Tile){tile.first_row, tile.rows, tile.first_column + count, tile.columns - count};
}

/* Runs the program over a tile. `out` points at column 0 of its first row. */
void epilogue_run_program(const Epilogue* epilogue, Tile tile, float* out, size_t out_stride);

/* Runs the whole epilogue over a tile of plain sums. */
void epilogue_run(const Epilogue* epilogue, Tile tile, float* out, size_t out_stride);
