/* softmax(x), along the last axis. */
#include "kernels/reductions/softmax.h"

#include "kernels/exponential.h"
#include "kernels/reductions/reduce.h"

/* A lane adds up 32 bundles in float32 before its sum moves to float64. */
enum { SUM_CHUNK = 32 * BUNDLE_LANES };

Status softmax_check(const Node* node) {
  const Operand *x = node->inputs, *out = node->outputs;
  WELL_FORMED(x->dtype == TFX_FLOAT32 && out->dtype == TFX_FLOAT32);
  WELL_FORMED(x->rank > 0 && same_shape(x, out));
  return TFX_OK;
}

/* A NaN may be missed here, but it reaches every output through the sum. */
static float row_maximum(const float* from, size_t length) {
  const float* last = from + length - LANES;
  v128_t top = wasm_v128_load(last);
  NO_UNROLL
  for (; length >= BUNDLE_LANES; length -= BUNDLE_LANES, from += BUNDLE_LANES) {
    const Bundle x = bundle_load(from);
    top = wasm_f32x4_pmax(
        top, wasm_f32x4_pmax(wasm_f32x4_pmax(x.at[0], x.at[1]), wasm_f32x4_pmax(x.at[2], x.at[3])));
  }
  NO_UNROLL
  for (; from < last; from += LANES) top = wasm_f32x4_pmax(top, wasm_v128_load(from));
  top = wasm_f32x4_pmax(top, swap_halves(top));
  top = wasm_f32x4_pmax(top, swap_neighbours(top));
  return wasm_f32x4_extract_lane(top, 0);
}

/* The vector at `at` of `count` values. The missing ones have an exponential of zero. */
ALWAYS_INLINE v128_t load_padded(const float* from, size_t at, size_t count) {
  if (at >= count) return SPLAT(-INFINITY);
  return simd_select(first_lanes(count - at), wasm_v128_load(from + at), SPLAT(-INFINITY));
}

/* Stores exp(x - top) of each value, and returns their sum. An exponential is one long chain of
 * dependent steps, so a bundle of four vectors goes through it together. */
static float store_exponentials(const float* from, size_t count, float maximum, float* to) {
  const v128_t top = wasm_f32x4_splat(maximum);
  v128_t sum = ZEROS;
  NO_UNROLL
  for (; count >= BUNDLE_LANES; count -= BUNDLE_LANES, from += BUNDLE_LANES, to += BUNDLE_LANES) {
    const Bundle e =
        bundle_exp_negative(EACH(wasm_f32x4_sub(wasm_v128_load(from + i * LANES), top)));
    bundle_store(to, e);
    sum = wasm_f32x4_add(sum, add_vectors(e));
  }
  if (count != 0) {
    const Bundle e =
        bundle_exp_negative(EACH(wasm_f32x4_sub(load_padded(from, i * LANES, count), top)));
    UNROLL
    for (size_t at = 0; at < BUNDLE_LANES; at += LANES) {
      if (at < count) simd_store_some(to + at, e.at[at / LANES], count - at);
    }
    sum = wasm_f32x4_add(sum, add_vectors(e));
  }
  return sum_of_lanes(sum);
}

static void scale_row(float* row, size_t length, float scale) {
  const v128_t scales = wasm_f32x4_splat(scale);
  NO_UNROLL
  for (; length >= BUNDLE_LANES; length -= BUNDLE_LANES, row += BUNDLE_LANES) {
    bundle_store(row, EACH(wasm_f32x4_mul(wasm_v128_load(row + i * LANES), scales)));
  }
  NO_UNROLL
  for (; length >= LANES; length -= LANES, row += LANES) {
    wasm_v128_store(row, wasm_f32x4_mul(wasm_v128_load(row), scales));
  }
  NO_UNROLL
  for (; length != 0; length--) *row++ *= scale;
}

static double sum_exponentials(const float* from, size_t length, float top, float* to) {
  double sum = 0;
  for (size_t at = 0; at < length; at += SUM_CHUNK) {
    sum += store_exponentials(from + at, min_size(SUM_CHUNK, length - at), top, to + at);
  }
  return sum;
}

static void long_rows(const float* input, float* output, size_t rows, size_t length) {
  for (size_t row = 0; row < rows; row++) {
    const float* from = input + row * length;
    float* to = output + row * length;
    const double sum = sum_exponentials(from, length, row_maximum(from, length), to);
    scale_row(to, length, 1 / (float)sum);
  }
}

ALWAYS_INLINE void softmax_lanes(v128_t block[LANES], size_t length) {
  v128_t top = block[0];
  UNROLL
  for (size_t at = 1; at < LANES; at++) top = at < length ? wasm_f32x4_pmax(top, block[at]) : top;
  const Bundle e = bundle_exp(EACH(i < length ? wasm_f32x4_sub(block[i], top) : SPLAT(-INFINITY)));
  const v128_t scale = wasm_f32x4_div(SPLAT(1.0f), add_vectors(e));
  UNROLL
  for (size_t at = 0; at < LANES; at++) block[at] = wasm_f32x4_mul(e.at[at], scale);
}

/* Rows that fit one vector are transposed, so that each lane works on a row of its own. */
static void short_rows(const float* input, float* output, size_t rows, size_t length) {
  for (size_t row = 0; row < rows; row += LANES) {
    v128_t block[LANES];
    load_transposed(block, input + row * length, length, rows - row);
    softmax_lanes(block, length);
    simd_transpose(block);
    UNROLL
    for (size_t lane = 0; lane < LANES; lane++) {
      if (row + lane < rows) simd_store_some(output + (row + lane) * length, block[lane], length);
    }
  }
}

void softmax_rows(const float* input, float* output, size_t rows, size_t length) {
  (length <= LANES ? short_rows : long_rows)(input, output, rows, length);
}

static void run_rows(const Task* task, size_t begin, size_t end) {
  const size_t length = channels_of(task->node->inputs), first = begin * length;
  softmax_rows((const float*)input_data(task, 0) + first, (float*)output_data(task, 0) + first,
               end - begin, length);
}

/* A row that is too long for one item goes through the same three passes in pieces. */
typedef struct {
  enum { FIND_MAXIMA, ADD_EXPONENTIALS, SCALE } pass;
  size_t pieces;
  Buffer maxima, sums; /* Of each piece, in float64. */
} Pieces;

static void pass_over_pieces(const Task* task, size_t begin, size_t end) {
  const Pieces* job = task->args;
  const size_t length = channels_of(task->node->inputs);
  double *maxima = buffer_data(task, job->maxima), *sums = buffer_data(task, job->sums);
  for (size_t item = begin; item < end; item++) {
    const size_t row = item / job->pieces, first = row * job->pieces;
    const Interval piece = part_of(length, item - first, job->pieces);
    const float* from = (const float*)input_data(task, 0) + row * length + piece.begin;
    float* to = (float*)output_data(task, 0) + row * length + piece.begin;
    const size_t count = piece.end - piece.begin;
    if (job->pass == FIND_MAXIMA) {
      maxima[item] = row_maximum(from, count);
      continue;
    }
    double top = -INFINITY, sum = 0;
    for (size_t other = first; other < first + job->pieces; other++) {
      if (maxima[other] > top) top = maxima[other];
      if (job->pass == SCALE) sum += sums[other];
    }
    if (job->pass == SCALE) {
      scale_row(to, count, 1 / (float)sum);
    } else {
      sums[item] = sum_exponentials(from, count, (float)top, to);
    }
  }
}

void softmax_prepare(StepBuilder* step, const Node* node) {
  const size_t length = channels_of(node->inputs), rows = node->inputs->size / length;
  const uint64_t cycles = (uint64_t)length * SOFTMAX_CYCLES_PER_VALUE;
  const size_t pieces = min_size(step_parts(step, cycles), length / LANES);
  if (pieces <= 1) {
    step_add(step, run_rows, NULL, rows, cycles);
    return;
  }
  const uint64_t bytes = (uint64_t)rows * pieces * sizeof(double);
  Pieces job = {FIND_MAXIMA, pieces, step_scratch(step, bytes), step_scratch(step, bytes)};
  for (; job.pass <= SCALE; job.pass++) {
    step_add(step, pass_over_pieces, STEP_KEEP(step, job), rows * pieces, cycles / pieces / 2);
  }
}
