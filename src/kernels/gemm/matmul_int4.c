/* Weights in 4 bits, with a scale for each block of a column's terms.
 *
 * A panel holds INT8_NR columns, one block after another. A block has four vectors, each lane of
 * which is a column's next eight terms in the file's order. Its scales follow, and then its zeros
 * if there are any. The inputs are rounded to signed bytes with a scale for each block too, so that
 * an outlier costs only its neighbours their precision. */
#include <math.h>
#include <string.h>

#include "kernels/gemm/quantized.h"

enum {
  INT4_MR = 4,
  MOST_STREAMS = INT8_GRAIN / INT8_NR,
  WORD_TERMS = 8,
  /* A mask takes one plane, LANE_TERMS terms of each column, out of a vector of weights. */
  PLANES = WORD_TERMS / LANE_TERMS,
};

typedef struct {
  QuantizedInput values[INT4_BLOCK]; /* In the order of the planes. */
  float scale, negated_total;
} InputBlock;

static size_t block_bytes(bool has_zeros) {
  return (1 + has_zeros + INT4_BLOCK / WORD_TERMS) * sizeof(v128_t);
}

uint64_t int4_bytes(const QuantizedParams* shape) {
  return (uint64_t)round_up(shape->columns, INT8_GRAIN) / INT8_NR *
         divide_up(shape->depth, INT4_BLOCK) * block_bytes(shape->has_zeros);
}

void pack_int4_weights(const Task* task, size_t begin, size_t end) {
  const QuantizedParams* shape = PARAMS(task->node, QuantizedParams);
  const size_t size = source_params(task->node)->block_size, given = divide_up(shape->depth, size);
  const size_t blocks = divide_up(shape->depth, INT4_BLOCK);
  const size_t panel_words = blocks * block_bytes(shape->has_zeros) / sizeof(uint32_t);
  const uint32_t *scales = input_data(task, 1), *zeros = (const uint32_t*)zeros_to_pack(task);
  for (size_t column = begin * INT8_GRAIN; column < end * INT8_GRAIN; column++) {
    /* The padding repeats the last column. */
    const size_t first = min_size(column, shape->columns - 1) * given;
    const uint32_t* from = (const uint32_t*)input_data(task, 0) + first * (size / WORD_TERMS);
    uint32_t* to = output_data(task, 0);
    size_t at = column / INT8_NR * panel_words + column % INT8_NR;
    for (size_t block = 0; block < blocks; block++) {
      const size_t own = first + block * INT4_BLOCK / size;
      for (size_t i = 0; i < INT4_BLOCK / WORD_TERMS; i++, at += INT8_NR) to[at] = *from++;
      to[at] = scales[own], at += INT8_NR;
      if (zeros != NULL) to[at] = zeros[own], at += INT8_NR;
    }
  }
}

/* A NaN or an infinity reaches the scale, and makes the row's results NaN. */
ALWAYS_INLINE void quantize_block(const float* from, InputBlock* to) {
  v128_t x[INT4_BLOCK / LANES], largest = wasm_f32x4_splat(NARROWEST_RANGE);
  UNROLL
  for (size_t i = 0; i < COUNT(x); i++) {
    x[i] = wasm_v128_load(from + i * LANES);
    largest = wasm_i32x4_max(largest, wasm_f32x4_abs(x[i]));
  }
  largest = wasm_i32x4_max(largest, swap_halves(largest));
  largest = wasm_i32x4_max(largest, swap_neighbours(largest));
  const v128_t factor = wasm_f32x4_div(wasm_f32x4_splat(LARGEST_INT8), largest);
  v128_t total = wasm_i32x4_splat(0);
  UNROLL
  for (size_t i = 0; i < COUNT(x); i++) {
    x[i] = rounded(x[i], factor, wasm_f32x4_splat(ROUNDER));
    total = wasm_i32x4_sub(total, x[i]);
    if (i % 2 == 1) x[i / 2] = wasm_i16x8_narrow_i32x4(x[i - 1], x[i]);
  }
  UNROLL
  for (size_t i = 0; i < INT4_BLOCK / (LANES * LANE_TERMS); i++) {
#ifdef __wasm_relaxed_simd__
    const v128_t bytes = wasm_i8x16_narrow_i16x8(x[2 * i], x[2 * i + 1]);
    x[i] = wasm_i8x16_shuffle(bytes, bytes, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
#else
    x[i] = wasm_i16x8_shuffle(x[i], x[i], 0, 4, 1, 5, 2, 6, 3, 7);
#endif
    wasm_v128_store((v128_t*)to->values + i, x[i]);
  }
  total = wasm_i32x4_add(total, swap_halves(total));
  total = wasm_i32x4_add(total, swap_neighbours(total));
  const float scale = wasm_f32x4_extract_lane(largest, 0) * (1.0f / LARGEST_INT8);
  to->scale = isinf(scale) ? NAN : scale;
  to->negated_total = (float)wasm_i32x4_extract_lane(total, 0);
}

void quantize_int4_rows(const Task* task, size_t begin, size_t end) {
  const QuantizedJob* job = task->args;
  const size_t depth = job->matmul.depth, blocks = divide_up(depth, INT4_BLOCK);
  InputBlock* to = (InputBlock*)buffer_data(task, job->inputs) + begin * blocks;
  for (size_t row = begin; row < end; row++) {
    for (size_t term = 0; term < depth; term += INT4_BLOCK) {
      const float* from = (const float*)input_data(task, 0) + row * depth + term;
      float last[INT4_BLOCK];
      if (term + INT4_BLOCK > depth) {
        memset(last, 0, sizeof last);
        memcpy(last, from, (depth - term) * sizeof *from);
        from = last;
      }
      quantize_block(from, to++);
    }
  }
}

/* Some rows by a panel of each of several streams, which the processor fetches faster than one. */
typedef struct {
  const InputBlock* rows[INT4_MR];
  const char* weights;
  size_t blocks, stream_bytes;
  bool has_zeros;
  v128_t sums[INT4_MR][MOST_STREAMS];
} Panels;

/* x86 processors without VNNI add in 16 bits, where the sixteen products of a block fit. */
ALWAYS_INLINE v128_t add_plane(v128_t sums, v128_t inputs, v128_t weights, bool in_16_bits) {
#ifdef __wasm_relaxed_simd__
  if (in_16_bits) return wasm_i16x8_add(sums, wasm_i16x8_relaxed_dot_i8x16_i7x16(inputs, weights));
#endif
  (void)in_16_bits;
  return add_products(sums, inputs, weights);
}

/* What a kernel keeps in registers. The rows point at the next values of their blocks. */
typedef struct {
  const QuantizedInput* rows[INT4_MR];
  const v128_t* panels[MOST_STREAMS];
  v128_t sums[INT4_MR][MOST_STREAMS];
} Registers;

ALWAYS_INLINE void add_word(Registers* held, size_t rows, size_t streams, v128_t mask,
                            bool in_16_bits) {
  v128_t words[MOST_STREAMS], weights[MOST_STREAMS];
  UNROLL
  for (size_t i = 0; i < streams; i++) {
    words[i] = wasm_v128_load(held->panels[i]);
    held->panels[i] = HELD(held->panels[i] + 1);
  }
  UNROLL
  for (size_t plane = 0; plane < PLANES; plane++) {
    UNROLL
    for (size_t row = 0; row < rows; row++) {
      const v128_t inputs = wasm_v128_load32_splat(held->rows[row] + plane * LANE_TERMS);
      UNROLL
      for (size_t i = 0; i < streams; i++) {
        if (row == 0) weights[i] = wasm_v128_and(wasm_u16x8_shr(words[i], 4 * plane), mask);
        held->sums[row][i] =
            in_order(add_plane(held->sums[row][i], inputs, weights[i], in_16_bits));
      }
    }
  }
  UNROLL
  for (size_t row = 0; row < rows; row++) held->rows[row] = HELD(held->rows[row] + WORD_TERMS);
}

/* Adds the sums of a block to those in float32, and moves past its scales. */
ALWAYS_INLINE void end_block(Registers* held, size_t rows, size_t streams, bool in_16_bits,
                             Panels* panels) {
  static const volatile int16_t one = 1;
  static const float middles[] = {8, 8, 8, 8};
  const size_t has_zeros = panels->has_zeros;
  const v128_t ones = in_16_bits ? wasm_i16x8_splat(one) : wasm_i16x8_splat(0);
  UNROLL
  for (size_t i = 0; i < streams; i++) {
    const v128_t scale = wasm_v128_load(held->panels[i]);
    const v128_t zero = wasm_v128_load(has_zeros ? held->panels[i] + 1 : (const v128_t*)middles);
    held->panels[i] = HELD(held->panels[i] + 1 + has_zeros);
    UNROLL
    for (size_t row = 0; row < rows; row++) {
      const float* tail = (const float*)held->rows[row];
      const v128_t whole =
          in_16_bits ? wasm_i32x4_dot_i16x8(held->sums[row][i], ones) : held->sums[row][i];
      const v128_t centred =
          simd_madd(zero, wasm_v128_load32_splat(tail + 1), wasm_f32x4_convert_i32x4(whole));
      const v128_t scaled = wasm_f32x4_mul(centred, wasm_v128_load32_splat(tail));
      panels->sums[row][i] = simd_madd(scaled, scale, panels->sums[row][i]);
    }
  }
  UNROLL
  for (size_t row = 0; row < rows; row++) held->rows[row] = HELD(held->rows[row] + 2 * LANE_TERMS);
}

static inline size_t streams_for(size_t rows) {
  return rows == 1 ? MOST_STREAMS : 2;
}

ALWAYS_INLINE void multiply_panels(Panels* panels, size_t rows, bool in_16_bits) {
  /* V8 would build a constant anew in each turn. */
  static const volatile int16_t nibbles = LANE_TERMS == 4 ? 0x0f0f : 0x000f;
  const v128_t mask = wasm_i16x8_splat(nibbles);
  const size_t streams = streams_for(rows);
  Registers held;
  UNROLL
  for (size_t i = 0; i < streams; i++)
    held.panels[i] = (const v128_t*)(panels->weights + i * panels->stream_bytes);
  UNROLL
  for (size_t row = 0; row < rows; row++) held.rows[row] = panels->rows[row]->values;
  UNROLL
  for (size_t i = 0; i < rows * streams; i++)
    panels->sums[i / streams][i % streams] = wasm_f32x4_splat(0);
  const QuantizedInput* last = (const QuantizedInput*)(panels->rows[0] + panels->blocks);
  NO_UNROLL
  do {
    UNROLL
    for (size_t i = 0; i < rows * streams; i++)
      held.sums[i / streams][i % streams] = wasm_i32x4_splat(0);
    const QuantizedInput* end = held.rows[0] + INT4_BLOCK;
    NO_UNROLL
    do add_word(&held, rows, streams, mask, in_16_bits);
    while (held.rows[0] != end);
    end_block(&held, rows, streams, in_16_bits, HELD(panels));
  } while (held.rows[0] != last);
}

#define KERNEL(name, rows, in_16_bits)         \
  static void name(Panels* panels) {           \
    multiply_panels(panels, rows, in_16_bits); \
  }

KERNEL(int4_row, 1, false)
KERNEL(int4_tile, INT4_MR, false)
KERNEL(int4_row_in_16_bits, 1, LANE_TERMS == 4)
KERNEL(int4_tile_in_16_bits, INT4_MR, LANE_TERMS == 4)

void multiply_int4_group(const Task* task, const Epilogue* epilogue, Tile tile) {
  static void (*const kernels[2][2])(Panels*) = {{int4_row, int4_tile},
                                                 {int4_row_in_16_bits, int4_tile_in_16_bits}};
  const QuantizedJob* job = task->args;
  const size_t stride = job->matmul.columns, streams = streams_for(tile.rows);
  const size_t apart = round_up(tile.columns, INT8_GRAIN) / streams;
  const size_t blocks = divide_up(job->matmul.depth, INT4_BLOCK);
  const size_t column_bytes = blocks * block_bytes(job->has_zeros) / INT8_NR;
  float* out = (float*)output_data(task, 0) + tile.first_row * stride;
  Panels panels = {
      .blocks = blocks, .stream_bytes = apart * column_bytes, .has_zeros = job->has_zeros};
  /* A tile that lacks rows repeats its last one. */
  for (size_t i = 0; i < INT4_MR; i++) {
    const size_t row = tile.first_row + min_size(i, tile.rows - 1);
    panels.rows[i] = (const InputBlock*)buffer_data(task, job->inputs) + row * blocks;
  }
  for (size_t first = tile.first_column; first < tile.first_column + apart; first += INT8_NR) {
    panels.weights = (const char*)buffer_data(task, job->weights) + first * column_bytes;
    kernels[job->sums_in_16_bits][tile.rows > 1](&panels);
    for (size_t i = 0, column = first; i < streams && column < stride; i++, column += apart) {
      for (size_t row = 0; row < tile.rows; row++) {
        simd_store_some(out + row * stride + column, panels.sums[row][i], stride - column);
      }
    }
  }
  epilogue_run(epilogue, tile, out, stride);
}

void prepare_int4_weights(StepBuilder* step, QuantizedJob* job) {
  const uint64_t blocks = (uint64_t)job->matmul.rows * divide_up(job->matmul.depth, INT4_BLOCK);
  job->mr = INT4_MR;
  job->inputs = step_scratch(step, blocks * sizeof(InputBlock));
  job->sums_in_16_bits = choose_input_range(step).steps == LARGEST_INT8;
}
