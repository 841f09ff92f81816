/* Tensors made from parameters alone. */
#include <math.h>

#include "kernels/layout/copy.h"

Status fill_check(const Node* node) {
  WELL_FORMED(HAS_PARAMS(node, FillParams));
  return TFX_OK;
}

void fill_prepare(StepBuilder* step, const Node* node) {
  const Operand* out = node->outputs;
  const int32_t bits = PARAMS(node, FillParams)->bits;
  const int32_t value[2] = {out->dtype == TFX_BOOL ? bits != 0 : bits, 0};
  Copy copy;
  copy_begin(&copy, out, constant_buffer(STEP_KEEP(step, value)));
  copy_add_axis(&copy, out->size, copy.element_bytes, 0);
  copy_prepare(step, &copy);
}

Status range_check(const Node* node) {
  const TfxDtype dtype = node->outputs->dtype;
  WELL_FORMED(HAS_PARAMS(node, RangeParams) && (dtype == TFX_FLOAT32 || dtype == TFX_INT32));
  return TFX_OK;
}

/* Each value is computed from the start, so rounding errors do not add up. */
static void float_range(const Task* task, size_t begin, size_t end) {
  const RangeParams range = *PARAMS(task->node, RangeParams);
  float* out = output_data(task, 0);
  for (size_t i = begin; i < end; i++) out[i] = (float)(range.start + range.step * i);
}

static uint32_t wrapped(double value) {
  return fabs(value) < 0x1p63 ? (uint32_t)(int64_t)value : 0;
}

static void int_range(const Task* task, size_t begin, size_t end) {
  const RangeParams* range = PARAMS(task->node, RangeParams);
  const uint32_t first = wrapped(range->start), stride = wrapped(range->step);
  uint32_t* out = output_data(task, 0);
  for (size_t i = begin; i < end; i++) out[i] = first + stride * i;
}

/* With a fractional step, the value is truncated after each addition, as on the cpu backend. */
static void truncated_range(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const RangeParams range = *PARAMS(task->node, RangeParams);
  uint32_t* out = output_data(task, 0);
  const Interval part = round_part(task, task->node->outputs->size);
  for (size_t i = part.begin; i < part.end; i++)
    out[i] = wrapped(i == 0 ? range.start : (int32_t)out[i - 1] + range.step);
}

void range_prepare(StepBuilder* step, const Node* node) {
  const Operand* out = node->outputs;
  const double stride = PARAMS(node, RangeParams)->step;
  if (out->dtype == TFX_INT32 && stride != trunc(stride)) {
    step_add_rounds(step, truncated_range, NULL, 1, 16 * (uint64_t)out->size);
  } else {
    step_add(step, out->dtype == TFX_INT32 ? int_range : float_range, NULL, out->size, 1);
  }
}
