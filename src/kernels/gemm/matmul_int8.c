/* A matmul whose record asks for 8 bits. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/add_scaled.h"
#include "kernels/bundle.h"
#include "kernels/finite.h"
#include "kernels/gemm/dot.h"
#include "kernels/gemm/int8.h"
#include "kernels/gemm/matmul.h"
#include "kernels/width.h"

enum { PRODUCTS_PER_CYCLE = 8 * LANE_TERMS / 2, WEIGHTS_PER_CYCLE = 4, MOST_ITEM_ROWS = 128 };

_Static_assert((size_t)BUNDLE_LANES == INT8_GRAIN, "a bundle must be a grain of columns");

typedef struct {
  Matmul matmul;
  Buffer weights, non_finite, inputs, row_scales;
  /* A lone row waits for its weights, so a second row with what its rounding lost costs little.
   * The two give it 14 bits. There is no such buffer for more rows. */
  Buffer rounding_errors;
  ThreadBuffer panels; /* In float32, on their way to 8 bits. */
  size_t item_rows, item_columns, across, block_columns;
  const Int8Kernels* kernels;
} Job;

static Int8Weights weights_of(const Task* task) {
  const Job* job = task->args;
  return int8_weights_at(buffer_data(task, job->weights), job->matmul.depth, job->matmul.columns);
}

static void quantize_weights(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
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

static QuantizedInput* quantized_row(const Task* task, size_t row) {
  const Job* job = task->args;
  QuantizedInput* first = buffer_data(task, job->inputs);
  return first + row * round_up(job->matmul.depth, INT8_TURN);
}

static void quantize_rows(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const size_t depth = job->matmul.depth;
  RowScale* scales = buffer_data(task, job->row_scales);
  for (size_t row = begin; row < end; row++) {
    const float* values = (const float*)input_data(task, 0) + row * depth;
    scales[row] = quantize_row(values, depth, quantized_row(task, row));
  }
  float* errors = buffer_data(task, job->rounding_errors);
  if (errors == NULL) return;
  const float* values = input_data(task, 0);
  const QuantizedInput* rounded = quantized_row(task, 0);
  const RowScale first = scales[0];
  for (size_t k = 0; k < depth; k++) {
    errors[k] = values[k] - (float)(rounded[k] - first.zero) * first.scale;
  }
  scales[1] = quantize_row(errors, depth, quantized_row(task, 1));
}

/* Bytes hold no NaN and no infinity, so a row that meets one is computed in float32. */
static void multiply_float_row(const Task* task, size_t row, size_t first, size_t count,
                               float* out) {
  const Matmul* matmul = &((const Job*)task->args)->matmul;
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
ALWAYS_INLINE Bundle scaled_sums(const int32_t* sums, const RowScale* row, Bundle totals) {
  const v128_t zero = wasm_v128_load32_splat(&row->zero),
               scale = wasm_v128_load32_splat(&row->scale);
  const Bundle raw = bundle_load(in_register((const float*)sums));
  const Bundle exact = EACH(wasm_i32x4_sub(raw.at[i], wasm_i32x4_mul(zero, totals.at[i])));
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
    Bundle values = scaled_sums(sums, row, totals);
    if (adds_next) {
      const Bundle next = scaled_sums(sums + INT8_SUMS_STRIDE, row + 1, totals);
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

/* The tile has no more rows than one kernel takes. */
static void multiply_group(const Task* task, const Epilogue* epilogue, Tile tile) {
  const Job* job = task->args;
  const Int8Weights weights = weights_of(task);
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
    if (*non_finite || isnan(scales[row].scale)) {
      multiply_float_row(task, tile.first_row + row, first, tile.columns, to + first);
      apply_channel_ops_to_row(&epilogue->channel_ops, first, tile.columns, to);
    } else {
      scale_row(sums[row], scales + row, has_errors_row, weights, epilogue->channel_ops, first,
                first + tile.columns, to);
    }
  }
  epilogue_run_program(epilogue, tile, out, stride);
}

/* All rows pass a block of weights while that is in cache. */
static void multiply_tile(const Task* task, const Epilogue* epilogue, Tile tile) {
  const Job* job = task->args;
  for (size_t done = 0, columns = 0; done < tile.columns; done += columns) {
    const size_t left = tile.columns - done;
    const size_t even = divide_up(left, divide_up(left, job->block_columns));
    columns = min_size(round_up(even, INT8_GRAIN), left);
    for (size_t row = 0, rows = 0; row < tile.rows; row += rows) {
      rows = even_piece(tile.rows - row, job->kernels->mr);
      multiply_group(task, epilogue,
                     (Tile){tile.first_row + row, rows, tile.first_column + done, columns});
    }
  }
}

static void multiply_items(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const Matmul* matmul = &job->matmul;
  const Epilogue epilogue = epilogue_bind(task, &matmul->epilogue);
  while (begin < end) {
    const size_t first = begin % job->across, across = min_size(end - begin, job->across - first);
    const size_t down = job->across == 1 ? end - begin : 1;
    const size_t row = begin / job->across * job->item_rows, column = first * job->item_columns;
    multiply_tile(task, &epilogue,
                  (Tile){row, min_size(down * job->item_rows, matmul->rows - row), column,
                         min_size(across * job->item_columns, matmul->columns - column)});
    begin += across * down;
  }
}

/* Threads share the rows while the weights fit the cache, and otherwise the columns. */
static void choose_items(Job* job, const Engine* engine) {
  enum { FEWEST_GROUPS_PER_THREAD = 8 };
  const Matmul* matmul = &job->matmul;
  const size_t mr = job->kernels->mr;
  const size_t fitting = round_up(engine->l2_bytes * 3 / 4 / matmul->depth + 1, INT8_GRAIN);
  job->block_columns =
      matmul->rows <= mr ? MOST_INT8_COLUMNS : min_size(fitting, MOST_INT8_COLUMNS);
  const bool shares_rows =
      matmul->columns <= fitting && matmul->rows >= engine->threads * FEWEST_GROUPS_PER_THREAD * mr;
  const size_t affordable = LONGEST_RANGE_CYCLES / INT8_GRAIN / matmul->depth * PRODUCTS_PER_CYCLE;
  const size_t most = min_size(affordable / 2, MOST_ITEM_ROWS);
  const size_t even = divide_up(matmul->rows, divide_up(matmul->rows, most));
  job->item_rows = shares_rows ? mr : round_up(even, mr);
  job->item_columns = shares_rows ? matmul->columns : INT8_GRAIN;
  job->across = divide_up(matmul->columns, job->item_columns);
}

void int8_prepare(StepBuilder* step, const void* problem) {
  const Matmul* matmul = problem;
  const Operand* right = &matmul->node->inputs[1];
  const size_t depth = round_up(matmul->depth, INT8_TURN);
  const uint64_t rows = matmul->rows + (matmul->rows == 1);
  Job* job = step_allocate(step, sizeof *job);
  if (job == NULL) return;
  *job = (Job){
      .matmul = *matmul,
      .kernels = choose_int8_kernels(step),
      .non_finite = prepare_non_finite_flag(step, right),
      .inputs = step_scratch(step, rows * depth * sizeof(QuantizedInput)),
      .row_scales = step_scratch(step, rows * sizeof(RowScale)),
      .panels = step_thread_scratch(step, ((uint64_t)depth + 1) * INT8_GRAIN * sizeof(float)),
  };
  if (matmul->rows == 1) job->rounding_errors = step_scratch(step, depth * sizeof(float));
  choose_items(job, step->engine);

  const PackingFormat format = {PACKED_INT8, INT8_NR, 1,
                                matrix_view(matmul->depth, matmul->columns, matmul->transpose_b)};
  job->weights = step_begin_packing(step, right, &format, sizeof format,
                                    int8_weights_bytes(matmul->depth, matmul->columns));
  step_exempt_packing(step);
  step_add(step, quantize_weights, job, divide_up(matmul->columns, INT8_GRAIN),
           (uint64_t)depth * INT8_GRAIN * 2);
  step_end_packing(step);

  step_add(step, quantize_rows, job, matmul->rows, depth);
  const uint64_t weights = (uint64_t)depth * job->item_columns;
  step_add_coarse(step, multiply_items, job, divide_up(matmul->rows, job->item_rows) * job->across,
                  weights * min_size(job->item_rows, matmul->rows) / PRODUCTS_PER_CYCLE +
                      weights / WEIGHTS_PER_CYCLE);
}
