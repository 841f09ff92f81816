/* neighbour_sum(x), for local response normalization: each value becomes the sum of those within a
 * radius of it along the last axis. */
#include <string.h>

#include "kernels/kernels.h"
#include "kernels/simd.h"

Status neighbour_sum_check(const Node* node) {
  const Operand *x = node->inputs, *out = node->outputs;
  WELL_FORMED(x->dtype == TFX_FLOAT32 && out->dtype == TFX_FLOAT32);
  WELL_FORMED(x->rank > 0 && same_shape(x, out) && HAS_PARAMS(node, NeighbourSumParams));
  WELL_FORMED(PARAMS(node, NeighbourSumParams)->radius >= 0);
  return TFX_OK;
}

typedef struct {
  size_t length, radius, pieces;
  ThreadBuffer padded; /* A piece of a row, with `radius` values or zeros on each side. */
} Rows;

static void sum_pieces(const Task* task, size_t begin, size_t end) {
  const Rows* rows = task->args;
  const size_t length = rows->length, radius = rows->radius;
  float* padded = thread_data(task, rows->padded);
  for (size_t item = begin; item < end; item++) {
    const Interval piece = part_of(length, item % rows->pieces, rows->pieces);
    const size_t count = piece.end - piece.begin,
                 start = item / rows->pieces * length + piece.begin;
    const size_t before = min_size(radius, piece.begin),
                 after = min_size(radius, length - piece.end);
    if (item == begin || rows->pieces > 1)
      memset(padded, 0, (count + 2 * radius + LANES) * sizeof(float));
    memcpy(padded + radius - before, (const float*)input_data(task, 0) + start - before,
           (before + count + after) * sizeof(float));
    for (size_t at = 0; at < count; at += LANES) {
      v128_t sum = wasm_v128_load(padded + at);
      for (size_t tap = 1; tap <= 2 * radius; tap++) {
        sum = wasm_f32x4_add(sum, wasm_v128_load(padded + at + tap));
      }
      simd_store_some((float*)output_data(task, 0) + start + at, sum, count - at);
    }
  }
}

void neighbour_sum_prepare(StepBuilder* step, const Node* node) {
  const Operand* x = node->inputs;
  const size_t length = channels_of(x);
  const size_t radius = min_size(PARAMS(node, NeighbourSumParams)->radius, length - 1);
  const uint64_t cycles = (uint64_t)length * (1 + radius);
  const size_t pieces = min_size(step_parts(step, cycles), divide_up(length, LANES));
  const uint64_t padded_length = divide_up(length, pieces) + 2 * (uint64_t)radius + LANES;
  const Rows rows = {length, radius, pieces,
                     step_thread_scratch(step, padded_length * sizeof(float))};
  step_add(step, sum_pieces, STEP_KEEP(step, rows), x->size / length * pieces, cycles / pieces);
}
