/* The transforms of Winograd's convolution, for 4x4 outputs of a 3x3 or a 5x5 filter. They
 * interpolate at zero, at pairs of opposite points, and at infinity. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { TILE_SIDE = 4, MOST_PAIRS = 3, MOST_POINTS = 2 * MOST_PAIRS + 2, LARGEST_FILTER = 5 };

typedef struct {
  size_t points; /* The side of an input patch: 6 or 8. */
  /* With P(x) the product of all (x^2 - p^2), the coefficients in x^2, lowest first, of P... */
  float all[MOST_PAIRS + 1];
  /* ...and of P without one pair's factor. */
  float others[MOST_PAIRS][MOST_PAIRS + 1];
  float powers[MOST_PAIRS][TILE_SIDE];
  float filter[MOST_POINTS][LARGEST_FILTER];
} Transforms;

void transforms_init(Transforms* transforms, size_t filter_side);

/* Four channels of a filter's taps, row-major, to the same of its points x points image. */
void transform_filter(const Transforms* transforms, const float* taps, float* to, size_t to_stride);

/* A patch, given as a pointer to each pixel, to one row in each of points x points matrices. */
typedef void InputTransform(const Transforms* transforms, const float* const* pixels,
                            size_t channels, float* to, size_t matrix_stride);

typedef struct {
  const float* bias;
  float low, high;
  size_t channels, pixel_stride, row_stride;
} TileOutput;

/* One row of each product to `rows` x `columns` pixels. Returns whether all sums were finite. */
typedef bool OutputTransform(const Transforms* transforms, const float* from, size_t matrix_stride,
                             const TileOutput* output, size_t rows, size_t columns, float* out);

InputTransform* input_transform(const Transforms* transforms);
OutputTransform* output_transform(const Transforms* transforms);

/* The same down the rows only. The patch is one pixel wide, and each point is one matrix. The
 * output transform takes `columns` neighbouring rows of each product. */
InputTransform* rows_input_transform(const Transforms* transforms);
OutputTransform* rows_output_transform(const Transforms* transforms);
