/* What the kinds of quantised weights share with their table in quantized.c. */
#pragma once

#include "kernels/gemm/int8.h"
#include "kernels/gemm/matmul.h"

/* The terms of 4-bit weights that have one scale, once they are packed. */
enum { INT4_BLOCK = 32 };

typedef struct {
  Matmul matmul;
  const struct WeightKindInfo* kind;
  bool has_zeros;
  Buffer weights, inputs;
  size_t mr, item_rows, item_columns, across, block_columns;

  /* For 4 bits. */
  bool sums_in_16_bits;

  /* For 8 bits. */
  const Int8Kernels* kernels;
  InputRange range;
  Buffer row_scales;
  /* A lone row waits for its weights, so a second row with what its rounding lost costs little.
   * The two give it twice the bits. There is no such buffer for more rows. */
  Buffer rounding_errors;

  /* For weights that come in float32. */
  Buffer non_finite;
  ThreadBuffer panels;
} QuantizedJob;

/* These two are for a pack_quantized. */
static inline const QuantizedSourceParams* source_params(const Node* node) {
  return (const QuantizedSourceParams*)(PARAMS(node, QuantizedParams) + 1);
}

static inline const float* zeros_to_pack(const Task* task) {
  return task->node->input_count > 2 ? input_data(task, 2) : NULL;
}

/* The columns of the table. */
RangeFunction pack_int8_weights, quantize_int8_rows;
void prepare_int8_weights(StepBuilder* step, QuantizedJob* job);
void prepare_float_weights(StepBuilder* step, QuantizedJob* job);
void multiply_int8_group(const Task* task, const Epilogue* epilogue, Tile tile);

uint64_t int4_bytes(const QuantizedParams* shape);
RangeFunction pack_int4_weights, quantize_int4_rows;
void prepare_int4_weights(StepBuilder* step, QuantizedJob* job);
void multiply_int4_group(const Task* task, const Epilogue* epilogue, Tile tile);
