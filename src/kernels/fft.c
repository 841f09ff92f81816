/* fft: complex64 [rows, length] -> the same.
 *
 * Rows are transformed in double precision. A power of two takes Stockham's algorithm, and any
 * other length Bluestein's, which turns the transform into a convolution of such a length. */
#include <math.h>
#include <string.h>

#include "kernels/kernels.h"
#include "kernels/simd.h"

/* A pair of doubles. */
typedef v128_t Complex;

static const double pi = 3.14159265358979323846;

static Complex conjugate(Complex z) {
  return wasm_v128_xor(z, wasm_f64x2_const(0.0, -0.0));
}

static Complex times_minus_i(Complex z) {
  return conjugate(wasm_i64x2_shuffle(z, z, 1, 0));
}

static Complex times(Complex z, Complex w) {
  return wasm_f64x2_sub(wasm_f64x2_mul(z, wasm_i64x2_shuffle(w, w, 0, 0)),
                        wasm_f64x2_mul(times_minus_i(z), wasm_i64x2_shuffle(w, w, 1, 1)));
}

/* exp(-2 pi i step / period) */
static Complex turn(uint64_t step, uint64_t period) {
  const double angle = -2 * pi * (double)(step % period) / (double)period;
  return wasm_f64x2_make(cos(angle), sin(angle));
}

/* A transform is a list of passes. Each can be cut into parts that are independent. */
typedef enum {
  FILL_SEEDS,  /* A sine costs more than a butterfly, so only some roots are computed, */
  FILL_ROOTS,  /* and each of the others is the product of two of those. */
  FILL_CHIRP,  /* It also leaves the chirp's conjugate to be transformed, */
  KEEP_FILTER, /* which gives the filter. */
  LOAD,
  RADIX_4,
  RADIX_2,
  CONVOLVE, /* The inverse transform of the convolution is a forward one between two conjugations.
             */
  STORE,
} PassKind;

typedef struct {
  PassKind kind;
  size_t stride;   /* Of a radix pass. */
  bool is_swapped; /* Whether the values are in the second of the two buffers. */
} Pass;

enum { MOST_PASSES = 56, ROOT_BLOCK = 32 };

typedef struct {
  size_t length;
  size_t size; /* The power of two that is transformed. */
  Buffer roots;
  Buffer chirp;  /* Only Bluestein's algorithm has these two. */
  Buffer filter; /* The transform of the chirp's conjugate, divided by `size`. */
  /* Threads share out short rows, and each has both buffers. They work together on a long row. */
  ThreadBuffer own[2];
  Buffer shared[2];
  size_t parts;
  size_t table_passes, pass_count; /* The passes that fill the tables come first. */
  Pass passes[MOST_PASSES];
} Fft;

/* Splits `stride` interleaved transforms into four times as many, a quarter as long. */
static void radix_4_pass(const Complex* roots, const Complex* values, Complex* spare,
                         size_t quarter, size_t stride, Interval part) {
  for (size_t start = part.begin & -stride; start < part.end; start += stride) {
    const Complex w1 = roots[start], w2 = roots[2 * start], w3 = roots[3 * start];
    const size_t first = max_size(start, part.begin);
    const Complex *from = values + first, *end = values + min_size(start + stride, part.end);
    for (Complex* to = spare + 3 * start + first; from < end; from++, to++) {
      const Complex even_sum = wasm_f64x2_add(from[0], from[2 * quarter]);
      const Complex even_gap = wasm_f64x2_sub(from[0], from[2 * quarter]);
      const Complex odd_sum = wasm_f64x2_add(from[quarter], from[3 * quarter]);
      const Complex odd_gap = times_minus_i(wasm_f64x2_sub(from[quarter], from[3 * quarter]));
      to[0] = wasm_f64x2_add(even_sum, odd_sum);
      to[stride] = times(wasm_f64x2_add(even_gap, odd_gap), w1);
      to[2 * stride] = times(wasm_f64x2_sub(even_sum, odd_sum), w2);
      to[3 * stride] = times(wasm_f64x2_sub(even_gap, odd_gap), w3);
    }
  }
}

static void radix_2_pass(Complex* values, size_t half, Interval part) {
  for (size_t i = part.begin; i < part.end; i++) {
    const Complex first = values[i], second = values[i + half];
    values[i] = wasm_f64x2_add(first, second);
    values[i + half] = wasm_f64x2_sub(first, second);
  }
}

static void fill_table(const Task* task, PassKind kind, Complex* values, Interval part) {
  const Fft* fft = task->args;
  Complex *roots = buffer_data(task, fft->roots), *chirp = buffer_data(task, fft->chirp);
  for (size_t i = part.begin; i < part.end; i++) {
    const size_t rest = i % ROOT_BLOCK;
    const bool is_seed = i < ROOT_BLOCK || rest == 0;
    if (kind == FILL_SEEDS && is_seed) roots[i] = turn(i, fft->size);
    if (kind == FILL_ROOTS && !is_seed) roots[i] = times(roots[i - rest], roots[rest]);
    if (kind == KEEP_FILTER) ((Complex*)buffer_data(task, fft->filter))[i] = values[i];
    if (kind != FILL_CHIRP) continue;
    if (i < fft->length) {
      chirp[i] = turn((uint64_t)i * i, 2 * (uint64_t)fft->length);
      values[i] = values[(fft->size - i) % fft->size] =
          wasm_f64x2_mul(conjugate(chirp[i]), wasm_f64x2_splat(1.0 / fft->size));
    } else if (i <= fft->size - fft->length) {
      values[i] = wasm_f64x2_splat(0);
    }
  }
}

static v128_t flip_of(const Task* task) {
  return wasm_f64x2_make(1, PARAMS(task->node, FftParams)->is_inverse ? -1 : 1);
}

static void load_row(const Task* task, size_t row, Complex* values, Interval part) {
  const Fft* fft = task->args;
  const float* from = (const float*)input_data(task, 0) + 2 * row * fft->length;
  const Complex* chirp = buffer_data(task, fft->chirp);
  const v128_t flip = flip_of(task);
  size_t i = part.begin;
  for (const size_t end = min_size(part.end, fft->length); i < end; i++) {
    const Complex value =
        wasm_f64x2_mul(wasm_f64x2_promote_low_f32x4(wasm_v128_load64_zero(from + 2 * i)), flip);
    values[i] = chirp != NULL ? times(value, chirp[i]) : value;
  }
  memset(values + i, 0, sizeof(Complex) * (part.end - i));
}

static void store_row(const Task* task, size_t row, const Complex* values, Interval part) {
  const Fft* fft = task->args;
  float* to = (float*)output_data(task, 0) + 2 * row * fft->length;
  const Complex* chirp = buffer_data(task, fft->chirp);
  const double divisor = PARAMS(task->node, FftParams)->is_inverse ? fft->length : 1;
  const v128_t scale = wasm_f64x2_mul(flip_of(task), wasm_f64x2_splat(1 / divisor));
  for (size_t i = part.begin, end = min_size(part.end, fft->length); i < end; i++) {
    const Complex value = chirp != NULL ? times(conjugate(values[i]), chirp[i]) : values[i];
    wasm_v128_store64_lane(to + 2 * i, wasm_f32x4_demote_f64x2_zero(wasm_f64x2_mul(value, scale)),
                           0);
  }
}

static Complex* buffer_of(const Task* task, bool is_second) {
  const Fft* fft = task->args;
  return fft->parts == 1 ? thread_data(task, fft->own[is_second])
                         : buffer_data(task, fft->shared[is_second]);
}

static void run_pass(const Task* task, const Pass* pass, size_t row, size_t index) {
  const Fft* fft = task->args;
  Complex* values = buffer_of(task, pass->is_swapped);
  const size_t count = fft->size >> (pass->kind == RADIX_4 ? 2 : pass->kind == RADIX_2);
  const Interval part = part_of(count, index, fft->parts);
  if (pass->kind == RADIX_4) {
    radix_4_pass(buffer_data(task, fft->roots), values, buffer_of(task, !pass->is_swapped), count,
                 pass->stride, part);
  } else if (pass->kind == RADIX_2) {
    radix_2_pass(values, count, part);
  } else if (pass->kind == CONVOLVE) {
    const Complex* filter = buffer_data(task, fft->filter);
    for (size_t i = part.begin; i < part.end; i++)
      values[i] = conjugate(times(values[i], filter[i]));
  } else if (pass->kind == LOAD) {
    load_row(task, row, values, part);
  } else if (pass->kind == STORE) {
    store_row(task, row, values, part);
  } else {
    fill_table(task, pass->kind, values, part);
  }
}

static void fill_tables(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Fft* fft = task->args;
  for (size_t i = 0; i < fft->table_passes; i++) run_pass(task, &fft->passes[i], 0, 0);
}

static void transform_rows(const Task* task, size_t begin, size_t end) {
  const Fft* fft = task->args;
  for (size_t row = begin; row < end; row++) {
    for (size_t i = fft->table_passes; i < fft->pass_count; i++)
      run_pass(task, &fft->passes[i], row, 0);
  }
}

/* Each round is one pass: first those of the tables, and then those of each row in turn. */
static void transform_in_parts(const Task* task, size_t begin, size_t end) {
  const Fft* fft = task->args;
  const size_t row_passes = fft->pass_count - fft->table_passes;
  const size_t row = (max_size(task->round, fft->table_passes) - fft->table_passes) / row_passes;
  for (size_t part = begin; part < end; part++) {
    run_pass(task, &fft->passes[task->round - row * row_passes], row, part);
  }
}

static void add_pass(Fft* fft, PassKind kind, size_t stride) {
  const Pass* last = fft->pass_count != 0 ? &fft->passes[fft->pass_count - 1] : NULL;
  const bool is_swapped = last != NULL && last->is_swapped != (last->kind == RADIX_4);
  fft->passes[fft->pass_count++] = (Pass){kind, stride, is_swapped};
}

static void add_transform(Fft* fft, PassKind before) {
  add_pass(fft, before, 0);
  size_t stride = 1;
  for (; stride <= fft->size / 4; stride *= 4) add_pass(fft, RADIX_4, stride);
  if (stride < fft->size) add_pass(fft, RADIX_2, stride);
}

static void list_passes(Fft* fft, bool is_chirped) {
  add_pass(fft, FILL_SEEDS, 0);
  add_pass(fft, FILL_ROOTS, 0);
  if (is_chirped) {
    add_transform(fft, FILL_CHIRP);
    add_pass(fft, KEEP_FILTER, 0);
  }
  fft->table_passes = fft->pass_count;
  add_transform(fft, LOAD);
  if (is_chirped) add_transform(fft, CONVOLVE);
  add_pass(fft, STORE, 0);
}

Status fft_check(const Node* node) {
  WELL_FORMED(is_kind(&node->inputs[0], TFX_COMPLEX64, 2) && HAS_PARAMS(node, FftParams));
  WELL_FORMED(node->outputs[0].dtype == TFX_COMPLEX64);
  WELL_FORMED(same_shape(&node->inputs[0], &node->outputs[0]));
  return TFX_OK;
}

void fft_prepare(StepBuilder* step, const Node* node) {
  const size_t length = node->inputs[0].dims[1];
  /* Bluestein's algorithm takes O(n log n) at any length, but is about five times the work. */
  const bool is_chirped = (length & (length - 1)) != 0 || take_option(step, "bluestein", false);
  uint64_t size = 1, passes = 1;
  for (; size < (is_chirped ? 2 * length - 1 : length); size *= 2) passes++;
  const uint64_t bytes = size * sizeof(Complex), transform_cycles = 2 * size * passes;
  const uint64_t table_cycles = (is_chirped ? 100 : 10) * size;
  const uint64_t row_cycles = (1 + is_chirped) * transform_cycles;
  Fft fft = {length, size, step_scratch(step, bytes),
             .parts = step_parts(step, table_cycles > row_cycles ? table_cycles : row_cycles)};
  list_passes(&fft, is_chirped);
  if (is_chirped) {
    fft.chirp = step_scratch(step, (uint64_t)length * sizeof(Complex));
    fft.filter = step_scratch(step, bytes);
  }
  for (size_t i = 0; i < 2; i++) {
    if (fft.parts == 1) fft.own[i] = step_thread_scratch(step, bytes);
    if (fft.parts != 1) fft.shared[i] = step_scratch(step, bytes);
  }
  const size_t rows = node->inputs[0].dims[0], row_passes = fft.pass_count - fft.table_passes;
  if (fft.parts == 1) {
    const void* args = STEP_KEEP(step, fft);
    step_add_serial(step, fill_tables, args, table_cycles);
    step_add(step, transform_rows, args, rows, row_cycles);
    return;
  }
  fft.parts = max_size(fft.parts, step->engine->threads);
  step_repeat(step, transform_in_parts, STEP_KEEP(step, fft), fft.parts,
              fft.table_passes + rows * row_passes, row_cycles / row_passes / fft.parts);
}
