/* A product that skips the zeros of its left-hand rows. After a ReLU, half or more of the values
 * are zero. The sums are made in the microkernel's order, so the results are the same. */
#pragma once

#include "kernels/products/product.h"

/* It works best on a multiple of this many columns. */
enum { SKIPPING_COLUMNS = 48 };

/* Whether a product of this shape can gain, given enough zeros. Its weights must be finite too. */
bool can_skip_zeros(size_t depth, size_t columns);

/* Computes the tile's whole panels if it has enough zeros, and returns how many columns it did. */
size_t multiply_skipping_zeros(const Product* product, Tile tile, const float* left,
                               size_t left_stride, float* out, size_t out_stride);
