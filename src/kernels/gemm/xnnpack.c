/* The loops around XNNPACK's microkernels. */
#include "kernels/gemm/xnnpack.h"

#include <math.h>

static XnnpackParams params_of(const ChannelOps* ops, Tile block) {
  return (XnnpackParams){ops->clamps ? ops->low : -INFINITY, ops->clamps ? ops->high : INFINITY,
                         ops, block.first_column + block.columns};
}

void xnnpack_block(const Gemm* gemm, const ChannelOps* ops, Tile block, size_t row, GemmRows rows) {
  const XnnpackKernels* xnnpack = gemm->kernel->xnnpack;
  const size_t mr = gemm->kernel->mr;
  const XnnpackParams params = params_of(ops, block);
  for (; row < block.rows; row += mr) {
    xnnpack->direct(min_size(mr, block.rows - row), block.columns,
                    gemm->weights.depth * sizeof(float), rows.left + row * rows.left_stride,
                    rows.left_stride * sizeof(float), panel_at(gemm->weights, block.first_column),
                    rows.out + row * rows.out_stride + block.first_column,
                    rows.out_stride * sizeof(float), NR * sizeof(float), (const void*)&params);
  }
}

void xnnpack_indirect_block(const Gemm* gemm, const ChannelOps* ops, Tile block,
                            IndirectRows rows) {
  const XnnpackKernels* xnnpack = gemm->kernel->xnnpack;
  const size_t mr = gemm->kernel->mr;
  const XnnpackParams params = params_of(ops, block);
  const RowGroup* group = rows.groups;
  for (size_t row = 0; row < block.rows; row += mr, group++) {
    xnnpack->indirect(
        min_size(mr, block.rows - row), block.columns,
        gemm->weights.depth / rows.runs * sizeof(float), rows.runs * mr * sizeof(void*),
        group->pointers, panel_at(gemm->weights, block.first_column),
        rows.out + row * rows.out_stride + block.first_column, rows.out_stride * sizeof(float),
        NR * sizeof(float), group->offset, NULL, (const void*)&params);
  }
}

void multiply_by_xnnpack(const Gemm* gemm, const Epilogue* epilogue, Tile tile, GemmRows rows) {
  for (Tile rest = tile, block; rest.columns != 0; rest = after_columns(rest, block.columns)) {
    block = first_columns(rest, gemm->block_columns);
    xnnpack_block(gemm, &epilogue->channel_ops, block, 0, rows);
  }
  epilogue_run_program(epilogue, tile, rows.out, rows.out_stride);
}

void multiply_indirect_by_xnnpack(const Gemm* gemm, const Epilogue* epilogue, Tile tile,
                                  IndirectRows rows) {
  for (Tile rest = tile, block; rest.columns != 0; rest = after_columns(rest, block.columns)) {
    block = first_columns(rest, gemm->block_columns);
    xnnpack_indirect_block(gemm, &epilogue->channel_ops, block, rows);
  }
  epilogue_run_program(epilogue, tile, rows.out, rows.out_stride);
}
