/* The kinds of weights in 8 bits: those of a file, and float32 ones that a matmul asks to round. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/add_scaled.h"
#include "kernels/bundle.h"
#include "kernels/finite.h"
#include "kernels/gemm/dot.h"
#include "kernels/gemm/quantized.h"

_Static_assert((size_t)BUNDLE_LANES == INT8_GRAIN, "a bundle must be a grain of columns");

static Int8Weights weights_of(const Task* task) {
  const QuantizedJob* job = task->args;
  return int8_weights_at(buffer_data(task, job->weights), job->matmul.depth, job->matmul.columns);
}

static void round_float_weights(const Task* task, size_t begin, size_t end) {
  const QuantizedJob* job = task->args;
  const Matmul* matmul = &job->matmul;
  const PackedWeights panels = {thread_data(task, job->panels), matmul->depth, INT8_GRAIN, NR};
  const WeightsView view = matrix_view(matmul->depth, matmul->columns, matmul->transpose_b);
  for (size_t first = begin * INT8_GRAIN; first < end * INT8_GRAIN; first += INT8_GRAIN) {
    const size_t columns = min_size(INT8_GRAIN, matmul->columns - first);
    if (columns < INT8_GRAIN) memset(panels.values, 0, packed_floats(panels) * sizeof(float));
    pack_columns((const float*)input_data(task, 1) + first * view.output_stride, &view, 0, columns,
                 panels);
    for (size_t column = 0; column < INT8_GRAIN; column += INT8_NR) {
      quantize_panel(panels, column, weights_of(task), first + column);
    }
  }
}

void pack_int8_weights(const Task* task, size_t begin, size_t end) {
  const QuantizedParams* shape = PARAMS(task->node, QuantizedParams);
  const QuantizedSourceParams* source = source_params(task->node);
  const size_t depth = shape->depth, columns = shape->columns;
  const size_t term_stride = source->by_column ? 1 : columns;
  const Int8Weights to = int8_weights_at(output_data(task, 0), depth, columns);
  const int32_t middle = source->is_signed ? 0 : 128;
  const float *scales = input_data(task, 1), *zeros = zeros_to_pack(task);
  const size_t first = begin * INT8_GRAIN, last = end * INT8_GRAIN;
  memset(to.values + first * to.depth, 0, (last - first) * to.depth);
  for (size_t column = first; column < last; column++) {
    const bool is_real = column < columns;
    const uint8_t* from = input_data(task, 0);
    size_t at = source->by_column ? column * depth : column;
    int8_t* values =
        to.values + column / INT8_NR * INT8_NR * to.depth + column % INT8_NR * LANE_TERMS;
    int32_t total = 0;
    for (size_t k = 0; is_real && k < depth; k++, at += term_stride) {
      const int8_t value = (int8_t)(from[at] ^ middle);
      values[k / LANE_TERMS * LANE_TERMS * INT8_NR + k % LANE_TERMS] = value;
      total += value;
    }
    to.totals[column] = total;
    to.scales[column] = is_real ? scales[column] : 0;
    if (zeros == NULL) continue;
    const float zero = is_real ? zeros[column] - (float)middle : 0;
    to.zeros[column] = __builtin_wasm_trunc_saturate_s_i32_f32(zero);
  }
}

static QuantizedInput* quantized_row(const Task* task, size_t row) {
  const QuantizedJob* job = task->args;
  QuantizedInput* first = buffer_data(task, job->inputs);
  return first + row * round_up(job->matmul.depth, INT8_TURN);
}

static RowScale quantize_into_row(const Task* task, const float* values, size_t row) {
  const QuantizedJob* job = task->args;
  QuantizedInput* to = quantized_row(task, row);
  RowScale scale = quantize_row(values, job->matmul.depth, job->range, to);
  if (!job->has_zeros) return scale;
  /* The padding stands for zero too. */
  const size_t depth = round_up(job->matmul.depth, INT8_TURN);
  const v128_t least = wasm_i8x16_splat((int8_t)job->range.least);
  v128_t totals = wasm_i32x4_splat(0);
  for (size_t k = 0; k < depth; k += sizeof totals / sizeof *to) {
    const v128_t bytes = wasm_i8x16_sub(wasm_v128_load(to + k), least);
    totals = wasm_i32x4_add(
        totals, wasm_u32x4_extadd_pairwise_u16x8(wasm_u16x8_extadd_pairwise_u8x16(bytes)));
  }
  scale.total = (job->range.least - scale.zero) * (int32_t)depth;
  UNROLL
  for (size_t i = 0; i < LANES; i++) scale.total += totals[i];
  return scale;
}

void quantize_int8_rows(const Task* task, size_t begin, size_t end) {
  const QuantizedJob* job = task->args;
  const size_t depth = job->matmul.depth;
  RowScale* scales = buffer_data(task, job->row_scales);
  for (size_t row = begin; row < end; row++) {
    const float* values = (const float*)input_data(task, 0) + row * depth;
    scales[row] = quantize_into_row(task, values, row);
  }
  float* errors = buffer_data(task, job->rounding_errors);
  if (errors == NULL) return;
  const float* values = input_data(task, 0);
  const QuantizedInput* inputs = quantized_row(task, 0);
  const RowScale first = scales[0];
  for (size_t k = 0; k < depth; k++) {
    errors[k] = values[k] - (float)(input_value(inputs[k], job->range) - first.zero) * first.scale;
  }
  scales[1] = quantize_into_row(task, errors, 1);
}

/* Bytes hold no NaN and no infinity, so a row that meets one is computed in float32, if the
 * weights are there in float32. Otherwise its scale makes the whole row NaN. */
static void multiply_float_row(const Task* task, size_t row, size_t first, size_t count,
                               float* out) {
  const Matmul* matmul = &((const QuantizedJob*)task->args)->matmul;
  const size_t depth = matmul->depth;
  const float *left = (const float*)input_data(task, 0) + row * depth, *right = input_data(task, 1);
  if (matmul->transpose_b) {
    for (size_t i = 0; i < count; i++)
      out[i] = (float)dot_product(left, right + (first + i) * depth, depth);
    return;
  }
  memset(out, 0, count * sizeof *out);
  for (size_t k = 0; k < depth; k++) {
    add_scaled(out, right + k * matmul->columns + first, left[k], count);
  }
}

/* A grain of one row's sums, in the scale of its inputs. */
ALWAYS_INLINE Bundle scaled_sums(const int32_t* sums, const RowScale* row, Bundle totals,
                                 const int32_t* zeros) {
  const v128_t zero = wasm_v128_load32_splat(&row->zero),
               scale = wasm_v128_load32_splat(&row->scale);
  const Bundle raw = bundle_load(in_register((const float*)sums));
  Bundle exact = EACH(wasm_i32x4_sub(raw.at[i], wasm_i32x4_mul(zero, totals.at[i])));
  if (zeros != NULL) {
    const v128_t total = wasm_v128_load32_splat(&row->total);
    exact =
        EACH(wasm_i32x4_sub(exact.at[i], wasm_i32x4_mul(total, wasm_v128_load(zeros + i * LANES))));
  }
  return EACH(wasm_f32x4_mul(wasm_f32x4_convert_i32x4(exact.at[i]), scale));
}

/* `out` points at column 0, and `sums` at column `first`. With `adds_next`, the next row of sums is
 * added to this one. */
__attribute__((noinline)) static void scale_row(const int32_t* sums, const RowScale* row,
                                                bool adds_next, Int8Weights weights, ChannelOps ops,
                                                size_t first, size_t end, float* out) {
  float last[INT8_GRAIN];
  size_t at = first;
  NO_UNROLL
  for (; at < end; at += INT8_GRAIN, sums += INT8_GRAIN) {
    const Bundle totals = bundle_load(in_register((const float*)weights.totals + at));
    const int32_t* zeros = weights.zeros == NULL ? NULL : weights.zeros + at;
    Bundle values = scaled_sums(sums, row, totals, zeros);
    if (adds_next) {
      const Bundle next = scaled_sums(sums + INT8_SUMS_STRIDE, row + 1, totals, zeros);
      values = EACH(wasm_f32x4_add(values.at[i], next.at[i]));
    }
    const Bundle scales = bundle_load(in_register(weights.scales + at));
    values = EACH(wasm_f32x4_mul(values.at[i], scales.at[i]));
    const bool is_whole = end - at >= INT8_GRAIN;
    if (is_whole) apply_channel_ops(&ops, at, values.at, BUNDLE_VECTORS, BUNDLE_VECTORS);
    bundle_store(in_register(is_whole ? out + at : last), values);
  }
  if (at == end) return;
  at -= INT8_GRAIN;
  memcpy(out + at, last, (end - at) * sizeof *out);
  const ChannelOps copy = ops;
  apply_channel_ops_to_row(&copy, at, end - at, out);
}

void multiply_int8_group(const Task* task, const Epilogue* epilogue, Tile tile) {
  const QuantizedJob* job = task->args;
  Int8Weights weights = weights_of(task);
  if (!job->has_zeros) weights.zeros = NULL;
  const size_t first = tile.first_column, stride = job->matmul.columns;
  _Alignas(CACHE_LINE) int32_t sums[WIDE_INT8_MR][INT8_SUMS_STRIDE];
  const Int8Block block = {quantized_row(task, tile.first_row),
                           weights.values + first * weights.depth, weights.depth,
                           round_up(tile.columns, INT8_GRAIN), sums[0]};
  const bool has_errors_row = job->rounding_errors.slot != NO_SLOT;
  job->kernels->by_rows[tile.rows + has_errors_row - 1](&block);
  const RowScale* scales = (const RowScale*)buffer_data(task, job->row_scales) + tile.first_row;
  const Flag* non_finite = buffer_data(task, job->non_finite);
  float* out = (float*)output_data(task, 0) + tile.first_row * stride;
  for (size_t row = 0; row < tile.rows; row++) {
    float* to = out + row * stride;
    if (non_finite != NULL && (*non_finite || isnan(scales[row].scale))) {
      multiply_float_row(task, tile.first_row + row, first, tile.columns, to + first);
      apply_channel_ops_to_row(&epilogue->channel_ops, first, tile.columns, to);
    } else {
      scale_row(sums[row], scales + row, has_errors_row, weights, epilogue->channel_ops, first,
                first + tile.columns, to);
    }
  }
  epilogue_run_program(epilogue, tile, out, stride);
}

static void prepare_inputs(StepBuilder* step, QuantizedJob* job) {
  const size_t depth = round_up(job->matmul.depth, INT8_TURN);
  const uint64_t rows = (uint64_t)job->matmul.rows + 1;
  job->mr = job->kernels->mr;
  job->inputs = step_scratch(step, rows * depth * sizeof(QuantizedInput));
  job->row_scales = step_scratch(step, rows * sizeof(RowScale));
  if (job->matmul.rows == 1) job->rounding_errors = step_scratch(step, depth * sizeof(float));
}

void prepare_int8_weights(StepBuilder* step, QuantizedJob* job) {
  job->range = choose_input_range(step);
  job->kernels = choose_full_int8_kernels(step, job->matmul.rows, job->range);
  prepare_inputs(step, job);
}

void prepare_float_weights(StepBuilder* step, QuantizedJob* job) {
  const Matmul* matmul = &job->matmul;
  const Operand* right = &matmul->node->inputs[1];
  const uint64_t depth = round_up(matmul->depth, INT8_TURN);
  job->range = SEVEN_BITS;
  job->kernels = choose_int8_kernels(step, matmul->rows);
  job->non_finite = prepare_non_finite_flag(step, right);
  job->panels = step_thread_scratch(step, (depth + 1) * INT8_GRAIN * sizeof(float));
  prepare_inputs(step, job);
  const PackingFormat format = {PACKED_INT8, INT8_NR, 1,
                                matrix_view(matmul->depth, matmul->columns, matmul->transpose_b)};
  job->weights = step_begin_packing(step, right, &format, sizeof format,
                                    int8_weights_bytes(matmul->depth, matmul->columns));
  step_exempt_packing(step);
  step_add(step, round_float_weights, job, divide_up(matmul->columns, INT8_GRAIN),
           depth * INT8_GRAIN * 2);
  step_end_packing(step);
}
