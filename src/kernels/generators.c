/* Tensors made from parameters alone. */
#include <math.h>
#include <string.h>

#include "kernels/scalars.h"
#include "kernels/simd.h"

/* Parameter: the bits of the value, or of its real part. */
Status fill_check(const Node* node) {
  WELL_FORMED(node->param_count == 1);
  return TFX_OK;
}

Status fill_run(const Node* node) {
  const Operand* out = &node->outputs[0];
  const int32_t bits = node->params[0];
  if (out->dtype == TFX_BOOL) {
    memset(out->data, bits != 0, out->size);
    return TFX_OK;
  }
  const int32_t odd_bits = out->dtype == TFX_COMPLEX64 ? 0 : bits;
  const v128_t pattern = wasm_i32x4_make(bits, odd_bits, bits, odd_bits);
  int32_t* words = out->data;
  const size_t count = operand_bytes(out) / sizeof *words;
  for (size_t i = 0; i < count; i += LANES) simd_store_some(words + i, pattern, count - i);
  return TFX_OK;
}

/* Parameters: the start and the step, each a double in two words. */
Status range_check(const Node* node) {
  const Operand* out = &node->outputs[0];
  WELL_FORMED(node->param_count == 4 && (out->dtype == TFX_FLOAT32 || out->dtype == TFX_INT32));
  return TFX_OK;
}

/* Each value is computed from the start, so rounding errors do not add up. */
static void float_range(float* out, size_t size, double start, double step) {
  for (size_t i = 0; i < size; i++) out[i] = (float)(start + step * i);
}

static uint32_t wrapped(double value) {
  return fabs(value) < 0x1p63 ? (uint32_t)(int64_t)value : 0;
}

/* A fractional step is truncated after each addition, as on cpu. */
static void int_range(uint32_t* out, size_t size, double start, double step) {
  const uint32_t first = wrapped(start), stride = wrapped(step);
  if (step == trunc(step)) {
    for (size_t i = 0; i < size; i++) out[i] = first + stride * i;
    return;
  }
  out[0] = first;
  for (size_t i = 1; i < size; i++) out[i] = wrapped((int32_t)out[i - 1] + step);
}

Status range_run(const Node* node) {
  const Operand* out = &node->outputs[0];
  const double start = double_param(node, 0);
  const double step = double_param(node, 1);
  if (out->dtype == TFX_INT32) {
    int_range(out->data, out->size, start, step);
  } else {
    float_range(out->data, out->size, start, step);
  }
  return TFX_OK;
}
