/* layer_norm and rms_norm. A row is read up to three times, while it is in cache. */
#include "ir/fused.h"
#include "kernels/bundle.h"
#include "kernels/gemm/epilogue.h"
#include "kernels/reductions/reduce.h"

_Static_assert((int)SHORTEST_NORM_ROW >= (int)BUNDLE_LANES, "a row holds a whole bundle");

/* A row's statistics are one long chain of steps, so a few rows take each step together. */
enum { MOST_BLOCK_ROWS = 16, BLOCK_VALUES = 2048 };

typedef struct {
  const float* x;
  float* out;
  size_t rows, length;
  float means[MOST_BLOCK_ROWS], scales[MOST_BLOCK_ROWS];
} Block;

ALWAYS_INLINE Bundle terms_at(const float* x, v128_t center, bool squares) {
  if (!squares) return bundle_load(x);
  const Bundle differences = EACH(wasm_f32x4_sub(wasm_v128_load(x + i * LANES), center));
  return EACH(wasm_f32x4_mul(differences.at[i], differences.at[i]));
}

/* A reduce finds the mean of finite terms even where their float32 sum overflows. */
static double wide_sum(const float* x, size_t length, float center, bool squares) {
  double sum = 0;
  NO_UNROLL
  for (size_t at = 0; at < length; at++) {
    const float term = x[at] - center;
    sum += squares ? term * term : term;
  }
  return sum;
}

/* Finds the mean of each row, or of its squared distances from `means`. A row starts with a part of
 * a bundle, and a lane adds up about 32 terms before its sum moves to float64. */
ALWAYS_INLINE void average_rows(const Block* block, bool squares, float* averages) {
  enum { CHUNK = 32 * BUNDLE_LANES };
  const size_t length = block->length, head = (length - 1) % BUNDLE_LANES + 1;
  const Bundle in_head = EACH(first_lanes(head - min_size(head, i * LANES)));
  const double share = 1.0 / length;
  const float* at = block->x;
  NO_UNROLL
  for (size_t row = 0; row < block->rows; row++) {
    const float* end = at + length;
    const v128_t center = wasm_v128_load32_splat(block->means + row);
    Bundle sums = terms_at(at, center, squares);
    sums = EACH(wasm_v128_and(sums.at[i], in_head.at[i]));
    at += head;
    double sum = 0;
    do {
      NO_UNROLL
      for (const float* stop = at + min_size(CHUNK, end - at); at != stop; at += BUNDLE_LANES) {
        const Bundle terms = terms_at(at, center, squares);
        sums = EACH(wasm_f32x4_add(sums.at[i], terms.at[i]));
      }
      sum += sum_of_lanes(add_vectors(sums));
      sums = EACH(ZEROS);
    } while (at != end);
    const float* x = end - length;
    if (!isfinite(sum) || (!squares && nearly_equals((float)(sum * share), *x))) {
      sum = wide_sum(x, length, block->means[row], squares);
    }
    averages[row] = (float)(sum * share);
  }
}

__attribute__((noinline)) static void find_statistics(Block* block, bool centers, float epsilon) {
  if (centers) average_rows(block, false, block->means);
  average_rows(block, true, block->scales);
  NO_UNROLL
  for (float* at = block->scales; at < block->scales + block->rows; at += LANES) {
    const v128_t variances = wasm_f32x4_add(wasm_v128_load(at), wasm_f32x4_splat(epsilon));
    wasm_v128_store(at, wasm_f32x4_div(SPLAT(1.0f), wasm_f32x4_sqrt(variances)));
  }
}

typedef struct {
  NormOrder order;
  const float *gain, *offset;
  ChannelOps channel_ops;
} Columns;

ALWAYS_INLINE Bundle normalized(Bundle x, const Columns* columns, size_t at, v128_t mean,
                                v128_t r) {
  const bool folds_mean = columns->order == NORM_FOLDS_MEAN;
  if (!folds_mean) x = EACH(wasm_f32x4_sub(x.at[i], mean));
  Bundle factor = EACH(r);
  if (columns->gain != NULL) {
    const float* gain = columns->gain + at;
    if (columns->order == NORM_GAINS_FIRST) {
      x = EACH(wasm_f32x4_mul(x.at[i], wasm_v128_load(gain + i * LANES)));
    } else {
      factor = EACH(wasm_f32x4_mul(r, wasm_v128_load(gain + i * LANES)));
    }
  }
  x = EACH(wasm_f32x4_mul(x.at[i], factor.at[i]));
  if (columns->offset == NULL) return x;
  Bundle offset = bundle_load(columns->offset + at);
  if (folds_mean) offset = EACH(wasm_f32x4_sub(offset.at[i], wasm_f32x4_mul(mean, factor.at[i])));
  return EACH(wasm_f32x4_add(x.at[i], offset.at[i]));
}

/* The last bundle of a row overlaps the one before it. */
__attribute__((noinline)) static void write_rows(const Block* block, const Columns* columns) {
  const size_t length = block->length;
  const float* x = block->x;
  float* out = block->out;
  NO_UNROLL
  for (size_t row = 0; row < block->rows; row++, x += length, out += length) {
    const v128_t mean = wasm_v128_load32_splat(block->means + row);
    const v128_t r = wasm_v128_load32_splat(block->scales + row);
    NO_UNROLL
    for (size_t next = 0; next < length; next += BUNDLE_LANES) {
      const size_t at = min_size(next, length - BUNDLE_LANES);
      Bundle y = normalized(bundle_load(x + at), columns, at, mean, r);
      apply_channel_ops(&columns->channel_ops, at, y.at, BUNDLE_VECTORS, BUNDLE_VECTORS);
      bundle_store(out + at, y);
    }
  }
}

static void normalize_rows(const Task* task, size_t begin, size_t end) {
  const Node* node = task->node;
  const NormParams* params = PARAMS(node, NormParams);
  const Epilogue epilogue = epilogue_bind(task, task->args);
  const Columns columns = {params->order, params->gain ? input_data(task, params->gain) : NULL,
                           params->offset ? input_data(task, params->offset) : NULL,
                           epilogue.channel_ops};
  const size_t length = channels_of(node->outputs);
  const size_t most_rows = min_size(divide_up(BLOCK_VALUES, length), MOST_BLOCK_ROWS);
  for (size_t row = begin; row < end; row += most_rows) {
    Block block = {.x = (const float*)input_data(task, 0) + row * length,
                   .out = (float*)output_data(task, 0) + row * length,
                   .rows = min_size(most_rows, end - row),
                   .length = length};
    find_statistics(&block, node->op == OP_layer_norm, params->epsilon);
    write_rows(&block, &columns);
    epilogue_run_program(&epilogue, (Tile){row, block.rows, 0, length}, block.out, length);
  }
}

void layer_norm_prepare(StepBuilder* step, const Node* node) {
  const EpiloguePlan epilogue = epilogue_prepare(step, node);
  const size_t length = channels_of(node->outputs);
  step_add(step, normalize_rows, STEP_KEEP(step, epilogue), node->outputs->size / length,
           length * (1 + program_cycles(epilogue.unbound.program)));
}

void rms_norm_prepare(StepBuilder* step, const Node* node) {
  layer_norm_prepare(step, node);
}
