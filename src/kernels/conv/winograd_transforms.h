/* The loops that take images to Winograd's points, and products back to pixels. */
#pragma once

#include "kernels/conv/winograd_points.h"
#include "kernels/gemm/channel_ops.h"
#include "kernels/step.h"

/* A patch, given as a pointer to each pixel, to one row in each of points x points matrices. */
typedef void InputTransform(const Transforms* transforms, const float* const* pixels,
                            size_t channels, float* to, size_t matrix_stride);

typedef struct {
  const ChannelOps* ops;
  size_t channels, pixel_stride, row_stride;
} TileOutput;

/* One row of each product to `rows` x `columns` pixels. Returns whether all sums were finite. */
typedef bool OutputTransform(const Transforms* transforms, const float* from, size_t matrix_stride,
                             const TileOutput* output, size_t rows, size_t columns, float* out);

typedef struct {
  InputTransform* input;
  OutputTransform* output;
} TransformLoops;

/* An input transform reads and writes whole multiples of this many channels at most. */
enum { TRANSFORMED_LANES = 2 * LANES };

/* With `rows_only`, the patch is one pixel wide, and each point is one matrix. The output transform
 * then takes `columns` neighbouring rows of each product. */
TransformLoops choose_transform_loops(StepBuilder* step, const Transforms* transforms,
                                      bool rows_only);
