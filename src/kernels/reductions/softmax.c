/* softmax(x), along the last axis. */
#include "kernels/microkernels.h"
#include "kernels/reductions/reduce.h"
#include "kernels/simd_math.h"
#include "runtime/parallel.h"

/* A lane adds up 64 terms in float32 before its sum moves to float64. */
enum { SUM_CHUNK = 512, CYCLES_PER_VALUE = 4 };

Status softmax_check(const Node* node) {
  const Operand *x = node->inputs, *out = node->outputs;
  WELL_FORMED(x->dtype == TFX_FLOAT32 && out->dtype == TFX_FLOAT32);
  WELL_FORMED(x->rank > 0 && same_shape(x, out));
  return TFX_OK;
}

typedef struct {
  const float* from;
  float* to;
  size_t length;
} Rows;

/* A NaN may be missed here, but it reaches every output through the sum. */
static float row_maximum(const float* from, size_t length) {
  v128_t top = wasm_v128_load(from + length - LANES), other = wasm_v128_load(from);
  for (size_t at = length % (2 * LANES); at < length; at += 2 * LANES) {
    top = wasm_f32x4_pmax(top, wasm_v128_load(from + at));
    other = wasm_f32x4_pmax(other, wasm_v128_load(from + at + LANES));
  }
  top = wasm_f32x4_pmax(top, other);
  if (length > 2 * LANES) top = wasm_f32x4_pmax(top, wasm_v128_load(from + LANES));
  top = wasm_f32x4_pmax(top, swap_halves(top));
  return wasm_f32x4_extract_lane(wasm_f32x4_pmax(top, swap_neighbours(top)), 0);
}

static void scale_row(float* row, size_t length, float scale) {
  const v128_t scales = wasm_f32x4_splat(scale);
  const v128_t last = wasm_f32x4_mul(wasm_v128_load(row + length - LANES), scales);
  for (size_t at = 0; at + LANES < length; at += LANES) {
    wasm_v128_store(row + at, wasm_f32x4_mul(wasm_v128_load(row + at), scales));
  }
  wasm_v128_store(row + length - LANES, last);
}

static void long_rows(const void* context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const Rows* rows = context;
  const size_t length = rows->length;
  for (size_t row = begin; row < end; row++) {
    const float* from = rows->from + row * length;
    float* to = rows->to + row * length;
    const float top = row_maximum(from, length);
    double sum = 0;
    for (size_t at = 0; at < length; at += SUM_CHUNK) {
      const size_t bytes = min_size(SUM_CHUNK, length - at) * sizeof(float);
      float part;
      XNN_EXP_SUM_KERNEL(bytes, from + at, &top, to + at, &part, NULL);
      sum += part;
    }
    scale_row(to, length, 1 / (float)sum);
  }
}

ALWAYS_INLINE void softmax_lanes(v128_t block[LANES], size_t length) {
  v128_t top = block[0], sum = ZEROS;
  UNROLL
  for (size_t at = 1; at < LANES; at++) top = at < length ? wasm_f32x4_pmax(top, block[at]) : top;
  UNROLL
  for (size_t at = 0; at < LANES; at++) {
    block[at] = at < length ? simd_exp(wasm_f32x4_sub(block[at], top)) : ZEROS;
    sum = wasm_f32x4_add(sum, block[at]);
  }
  const v128_t scale = wasm_f32x4_div(SPLAT(1.0f), sum);
  UNROLL
  for (size_t at = 0; at < LANES; at++) block[at] = wasm_f32x4_mul(block[at], scale);
}

/* Rows that fit one vector are transposed, so that each lane works on a row of its own. */
static void short_rows(const void* context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const Rows* rows = context;
  const size_t length = rows->length;
  for (size_t row = begin; row < end; row += LANES) {
    v128_t block[LANES];
    load_transposed(block, rows->from + row * length, length, end - row);
    softmax_lanes(block, length);
    simd_transpose(block);
    UNROLL
    for (size_t lane = 0; lane < LANES; lane++) {
      if (row + lane < end) simd_store_some(rows->to + (row + lane) * length, block[lane], length);
    }
  }
}

Status softmax_run(const Node* node) {
  const Operand* x = node->inputs;
  const Rows rows = {x->data, node->outputs->data, x->dims[x->rank - 1]};
  parallel_for(x->size / rows.length, (uint64_t)rows.length * CYCLES_PER_VALUE,
               rows.length <= LANES ? short_rows : long_rows, &rows);
  return TFX_OK;
}
