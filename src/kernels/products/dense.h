/* A product whose left-hand rows lie in memory as they are: a 1x1 convolution, or a matMul. */
#pragma once

#include "kernels/products/product.h"

typedef struct {
  Product product;
  Epilogue epilogue;
} Dense;

/* Whether a conv node reads exactly the pixel that it writes. */
bool is_pointwise(const Node* conv);

/* Prepares a pointwise conv node. */
Status dense_prepare(const Node* conv, Dense* dense);

/* Computes rows [first, first + count), with the epilogue. Both pointers are at row `first`. */
void dense_rows(const Dense* dense, size_t first, size_t count, const float* in, float* out,
                size_t out_stride);

/* Computes all rows, over the threads. */
void dense_run(const Dense* dense, size_t rows, const float* in, float* out, size_t out_stride);

/* Floats from one pixel of a node's result to the next. */
static inline size_t result_stride(const Node* node) {
  const Operand* out = node->outputs;
  return node->fusion.pixel_stride != 0 ? node->fusion.pixel_stride : out->dims[out->rank - 1];
}
