/* Weights in 4 bits, with a scale for each block of a column's terms.
 *
 * A panel holds INT8_NR columns, one block after another. A block has its four scales, then its
 * four zeros if there are any, and then four vectors. Each lane of those is a column's next eight
 * terms, in the file's order. The inputs are rounded to signed bytes with a scale for each chunk,
 * so that an outlier costs only its neighbours their precision. */
#include <string.h>

#include "kernels/gemm/quantized.h"
#include "kernels/registers.h"

enum {
  INT4_MR = 16,
  STREAMS = INT8_GRAIN / INT8_NR,
  WORD_TERMS = 8,
  /* The terms whose weights fill eight registers. */
  CHUNK_VECTORS = 8,
  CHUNK_TERMS = CHUNK_VECTORS * LANE_TERMS,
  /* A mask takes one plane out of a vector of packed weights. */
  PLANES = WORD_TERMS / LANE_TERMS,
};

typedef struct {
  QuantizedInput values[CHUNK_TERMS]; /* In the order of the planes. */
  float scale, negated_total;
} InputChunk;

static size_t block_bytes(bool has_zeros) {
  return (1 + has_zeros + INT4_BLOCK / WORD_TERMS) * sizeof(v128_t);
}

static size_t chunks_in(size_t depth) {
  return round_up(depth, INT4_BLOCK) / CHUNK_TERMS;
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
    for (size_t term = 0; term < blocks * INT4_BLOCK; term += WORD_TERMS, at += INT8_NR) {
      if (term % INT4_BLOCK == 0) {
        to[at] = scales[first + term / size], at += INT8_NR;
        if (zeros != NULL) to[at] = zeros[first + term / size], at += INT8_NR;
      }
      to[at] = *from++;
    }
  }
}

ALWAYS_INLINE v128_t halves_swapped(v128_t x) {
  return wasm_i32x4_shuffle(x, x, 2, 3, 0, 1);
}

ALWAYS_INLINE v128_t neighbours_swapped(v128_t x) {
  return wasm_i32x4_shuffle(x, x, 1, 0, 3, 2);
}

/* A NaN or an infinity reaches the scale, and makes the row's results NaN. */
ALWAYS_INLINE void quantize_chunk(const float* from, InputChunk* to) {
  v128_t x[CHUNK_TERMS / LANES], largest = wasm_f32x4_splat(NARROWEST_RANGE);
  UNROLL
  for (size_t i = 0; i < COUNT(x); i++) {
    x[i] = wasm_v128_load(from + i * LANES);
    largest = wasm_i32x4_max(largest, wasm_f32x4_abs(x[i]));
  }
  largest = wasm_i32x4_max(largest, halves_swapped(largest));
  largest = wasm_i32x4_max(largest, neighbours_swapped(largest));
  const v128_t factor = wasm_f32x4_div(wasm_f32x4_splat(LARGEST_INT8), largest);
  v128_t total = wasm_i32x4_splat(0);
  UNROLL
  for (size_t i = 0; i < COUNT(x); i++) {
    x[i] = rounded(x[i], factor, wasm_f32x4_splat(ROUNDER));
    total = wasm_i32x4_sub(total, x[i]);
    if (i % 2 == 1) x[i / 2] = wasm_i16x8_narrow_i32x4(x[i - 1], x[i]);
  }
  UNROLL
  for (size_t i = 0; i < 2; i++) {
#ifdef __wasm_relaxed_simd__
    const v128_t bytes = wasm_i8x16_narrow_i16x8(x[2 * i], x[2 * i + 1]);
    x[i] = wasm_i8x16_shuffle(bytes, bytes, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
#else
    x[i] = wasm_i16x8_shuffle(x[i], x[i], 0, 4, 1, 5, 2, 6, 3, 7);
#endif
    wasm_v128_store(to->values + i * CHUNK_TERMS / 2, x[i]);
  }
  total = wasm_i32x4_add(total, halves_swapped(total));
  total = wasm_i32x4_add(total, neighbours_swapped(total));
  to->scale = wasm_f32x4_extract_lane(largest, 0) * (1.0f / LARGEST_INT8);
  to->negated_total = (float)wasm_i32x4_extract_lane(total, 0);
}

void quantize_int4_rows(const Task* task, size_t begin, size_t end) {
  const QuantizedJob* job = task->args;
  const size_t depth = job->matmul.depth, chunks = chunks_in(depth);
  InputChunk* to = (InputChunk*)buffer_data(task, job->inputs) + begin * chunks;
  for (size_t row = begin; row < end; row++) {
    for (size_t term = 0; term < chunks * CHUNK_TERMS; term += CHUNK_TERMS) {
      const float* from = (const float*)input_data(task, 0) + row * depth + term;
      float last[CHUNK_TERMS];
      if (term + CHUNK_TERMS > depth) {
        memset(last, 0, sizeof last);
        if (term < depth) memcpy(last, from, (depth - term) * sizeof *from);
        from = last;
      }
      quantize_chunk(from, to++);
    }
  }
}

/* With `ones`, for x86 processors without VNNI. Sixteen products fit 16 bits. */
ALWAYS_INLINE v128_t chunk_products(const InputChunk* chunk, const v128_t* weights,
                                    const v128_t* ones) {
  v128_t sums = wasm_i32x4_splat(0);
  UNROLL
  for (size_t i = 0; i < CHUNK_VECTORS; i++) {
    const v128_t inputs = wasm_v128_load32_splat(chunk->values + i * LANE_TERMS);
#ifdef __wasm_relaxed_simd__
    if (ones != NULL) {
      sums = wasm_i16x8_add(sums, wasm_i16x8_relaxed_dot_i8x16_i7x16(inputs, weights[i]));
      continue;
    }
#endif
    sums = add_products(sums, inputs, weights[i]);
  }
  return ones == NULL ? sums : wasm_i32x4_dot_i16x8(sums, *ones);
}

/* Some rows by STREAMS panels that lie far apart, as the processor fetches several long streams of
 * weights faster than one. */
typedef struct {
  const InputChunk* inputs;
  const char* weights;
  size_t rows, chunks, stream_bytes;
  bool has_zeros;
  v128_t sums[STREAMS][INT4_MR];
} Panels;

/* A chunk's weights are widened once, and stay in registers while the rows pass. */
ALWAYS_INLINE void multiply_panels(Panels* panels, bool in_16_bits) {
  /* V8 would build a constant anew in each turn. */
  static const volatile int16_t one = 1, nibbles = LANE_TERMS == 4 ? 0x0f0f : 0x000f;
  static const float middles[] = {8, 8, 8, 8};
  const v128_t ones = wasm_i16x8_splat(one), mask = wasm_i16x8_splat(nibbles);
  const size_t rows = panels->rows, chunks = panels->chunks, apart = panels->stream_bytes;
  const size_t header_bytes = (1 + panels->has_zeros) * sizeof(v128_t);
  const char *header = NULL, *values = panels->weights;
  for (size_t chunk = 0; chunk < chunks; chunk++) {
    if (chunk % (INT4_BLOCK / CHUNK_TERMS) == 0) header = values, values += header_bytes;
    NO_UNROLL
    for (size_t stream = 0, offset = 0; stream < STREAMS; stream++, offset += apart) {
      const v128_t* packed = (const v128_t*)in_register((const float*)(values + offset));
      v128_t weights[CHUNK_VECTORS];
      UNROLL
      for (size_t i = 0; i < CHUNK_VECTORS; i++) {
        const v128_t words = wasm_v128_load(packed + i / PLANES);
        weights[i] = in_order(wasm_v128_and(wasm_u16x8_shr(words, i % PLANES * 4), mask));
      }
      const char* scales = header + offset;
      const v128_t scale = wasm_v128_load(scales);
      const v128_t zero = wasm_v128_load(header_bytes > sizeof(v128_t) ? scales + sizeof(v128_t)
                                                                       : (const char*)middles);
      const InputChunk* inputs = panels->inputs + chunk;
      v128_t *sum = panels->sums[stream], *end = sum + rows;
      NO_UNROLL
      do {
        inputs = (const InputChunk*)in_register((const float*)inputs);
        const v128_t whole = chunk_products(inputs, weights, in_16_bits ? &ones : NULL);
        const v128_t centred = simd_madd(zero, wasm_v128_load32_splat(&inputs->negated_total),
                                         wasm_f32x4_convert_i32x4(whole));
        const v128_t scaled = wasm_f32x4_mul(centred, wasm_v128_load32_splat(&inputs->scale));
        *sum = simd_madd(scaled, scale, *sum);
        inputs += chunks;
      } while (++sum != end);
    }
    values += CHUNK_VECTORS / PLANES * sizeof(v128_t);
  }
}

__attribute__((noinline)) static void multiply_in_16_bits(Panels* panels) {
  multiply_panels(panels, true);
}

__attribute__((noinline)) static void multiply_in_32_bits(Panels* panels) {
  multiply_panels(panels, false);
}

void multiply_int4_group(const Task* task, const Epilogue* epilogue, Tile tile) {
  const QuantizedJob* job = task->args;
  const size_t stride = job->matmul.columns, apart = round_up(tile.columns, INT8_GRAIN) / STREAMS;
  const size_t column_bytes =
      divide_up(job->matmul.depth, INT4_BLOCK) * block_bytes(job->has_zeros) / INT8_NR;
  float* out = (float*)output_data(task, 0) + tile.first_row * stride;
  Panels panels;
  panels.rows = tile.rows;
  panels.chunks = chunks_in(job->matmul.depth);
  panels.stream_bytes = apart * column_bytes;
  panels.has_zeros = job->has_zeros;
  panels.inputs = (InputChunk*)buffer_data(task, job->inputs) + tile.first_row * panels.chunks;
  for (size_t first = tile.first_column; first < tile.first_column + apart; first += INT8_NR) {
    panels.weights = (const char*)buffer_data(task, job->weights) + first * column_bytes;
    for (size_t row = 0; row < tile.rows; row++) {
      UNROLL
      for (size_t i = 0; i < STREAMS; i++) panels.sums[i][row] = wasm_f32x4_splat(0);
    }
    (LANE_TERMS == 4 && job->sums_in_16_bits ? multiply_in_16_bits : multiply_in_32_bits)(&panels);
    for (size_t i = 0, column = first; i < STREAMS && column < stride; i++, column += apart) {
      for (size_t row = 0; row < tile.rows; row++) {
        simd_store_some(out + row * stride + column, panels.sums[i][row], stride - column);
      }
    }
  }
  epilogue_run(epilogue, tile, out, stride);
}

void prepare_int4_weights(StepBuilder* step, QuantizedJob* job) {
  const uint64_t chunks = (uint64_t)job->matmul.rows * chunks_in(job->matmul.depth);
  job->mr = INT4_MR;
  job->inputs = step_scratch(step, chunks * sizeof(InputChunk));
  job->sums_in_16_bits = choose_input_range(step).steps == LARGEST_INT8;
}
