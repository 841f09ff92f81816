/* recurrence: the steps of an RNN, a GRU or an LSTM, with their usual activations.
 *
 *   the inputs' share of the gates [steps, batch, gates * size], weights [size, gates * size],
 *   a bias for their product [gates * size], state [states, batch, size]
 *     -> each step's hidden state [steps, batch, size], the last state
 *
 * The gates are in ONNX's order. A step of a small layer is too short to be worth ops of its own.
 */
#include <string.h>

#include "kernels/elementwise/functions.h"
#include "kernels/kernels.h"
#include "kernels/scalars.h"
#include "kernels/simd.h"

static const struct {
  uint8_t gates, states;
} cells[] = {[RECURRENT_CELL_PLAIN] = {1, 1},
             [RECURRENT_CELL_GRU] = {3, 1},
             [RECURRENT_CELL_GRU_RESET_AFTER] = {3, 1},
             [RECURRENT_CELL_LSTM] = {4, 2}};

Status recurrence_check(const Node* node) {
  const Operand *shares = node->inputs, *weights = shares + 1, *state = shares + 3;
  const Operand* out = node->outputs;
  WELL_FORMED(HAS_PARAMS(node, RecurrenceParams));
  const RecurrentCell cell = PARAMS(node, RecurrenceParams)->cell;
  WELL_FORMED((uint32_t)cell <= RECURRENT_CELL_LSTM && is_kind(shares, TFX_FLOAT32, 3));
  WELL_FORMED(is_kind(weights, TFX_FLOAT32, 2) && is_kind(state, TFX_FLOAT32, 3));
  WELL_FORMED(is_kind(out, TFX_FLOAT32, 3) && out[1].dtype == TFX_FLOAT32);
  const int32_t batch = out->dims[1], size = out->dims[2], width = shares->dims[2];
  WELL_FORMED(shares->dims[0] == out->dims[0] && shares->dims[1] == batch);
  WELL_FORMED(width == (int64_t)cells[cell].gates * size);
  WELL_FORMED(weights->dims[0] == size && weights->dims[1] == width);
  WELL_FORMED(is_vector(&node->inputs[2], TFX_FLOAT32, width) && same_shape(state, &out[1]));
  WELL_FORMED(state->dims[0] == cells[cell].states && state->dims[1] == batch);
  WELL_FORMED(state->dims[2] == size);
  return TFX_OK;
}

/* What one sequence's steps work with. Each loop runs on to the end of its last vector, so `sums`
 * and `gates` have room for that, and are written from their start towards their end. */
typedef struct {
  size_t size, width;
  const float *weights, *bias;
  float *hidden, *memory, *sums, *gates;
} Layer;

static void apply(RowFunction* row, size_t count, float* out, const float* a, const float* b,
                  const float* c) {
  static const Constant none[2];
  row(divide_up(count, ROW_MULTIPLE) * ROW_MULTIPLE, out, (const void*[]){a, b, c}, none);
}

ALWAYS_INLINE void add_rows(float* sums, size_t count, const float* factors, const float* rows,
                            size_t stride, size_t row_count) {
  v128_t splats[LANES];
  UNROLL
  for (size_t row = 0; row < row_count; row++) splats[row] = wasm_v128_load32_splat(factors + row);
  NO_UNROLL
  for (size_t at = 0; at < count; at += LANES) {
    v128_t sum = wasm_v128_load(sums + at);
    UNROLL
    for (size_t row = 0; row < row_count; row++) {
      sum = simd_madd(wasm_v128_load(rows + row * stride + at), splats[row], sum);
    }
    wasm_v128_store(sums + at, sum);
  }
}

/* sums = bias + x * weights, for `count` columns from `first` on. */
static void multiply(const Layer* layer, const float* x, size_t first, size_t count) {
  const size_t size = layer->size, width = layer->width;
  const float* weights = layer->weights + first;
  float* sums = memcpy(layer->sums + first, layer->bias + first, count * sizeof(float));
  size_t row = 0;
  for (; row + LANES <= size; row += LANES) {
    add_rows(sums, count, x + row, weights + row * width, width, LANES);
  }
  COMPACT_LOOP
  for (; row < size; row++) add_rows(sums, count, x + row, weights + row * width, width, 1);
}

/* Each of these returns where it has left the next hidden state. */
static const float* plain_step(const Layer* layer, const float* shares) {
  multiply(layer, layer->hidden, 0, layer->width);
  apply(add_row, layer->size, layer->sums, layer->sums, shares, NULL);
  apply(tanh_row, layer->size, layer->sums, layer->sums, NULL, NULL);
  return layer->sums;
}

static const float* gru_step(const Layer* layer, const float* shares, bool resets_after) {
  const size_t size = layer->size;
  float *update = layer->gates, *reset = update + size, *proposed = reset + size;
  float* sums = layer->sums;
  multiply(layer, layer->hidden, 0, (2 + resets_after) * size);
  apply(add_row, 2 * size, update, sums, shares, NULL);
  apply(sigmoid_row, 2 * size, update, update, NULL, NULL);
  if (resets_after) {
    apply(multiply_add_row, size, proposed, reset, sums + 2 * size, shares + 2 * size);
  } else {
    apply(multiply_row, size, proposed, reset, layer->hidden, NULL);
    multiply(layer, proposed, 2 * size, size);
    apply(add_row, size, proposed, sums + 2 * size, shares + 2 * size, NULL);
  }
  apply(tanh_row, size, proposed, proposed, NULL, NULL);
  apply(subtract_row, size, sums, layer->hidden, proposed, NULL);
  apply(multiply_add_row, size, sums, update, sums, proposed);
  return sums;
}

static const float* lstm_step(const Layer* layer, const float* shares) {
  const size_t size = layer->size;
  float *input = layer->gates, *output = input + size, *forget = output + size;
  float *proposed = forget + size, *sums = layer->sums;
  multiply(layer, layer->hidden, 0, layer->width);
  apply(add_row, layer->width, sums, sums, shares, NULL);
  apply(sigmoid_row, 3 * size, input, sums, NULL, NULL);
  apply(tanh_row, size, proposed, sums + 3 * size, NULL, NULL);
  apply(multiply_row, size, sums, input, proposed, NULL);
  apply(multiply_add_row, size, sums, forget, layer->memory, sums);
  memcpy(layer->memory, sums, size * sizeof(float));
  apply(tanh_row, size, sums, sums, NULL, NULL);
  apply(multiply_row, size, sums, sums, output, NULL);
  return sums;
}

typedef struct {
  ThreadBuffer sums, gates;
} Recurrence;

/* Between rounds, a sequence's state waits in the second output. */
static void run_sequences(const Task* task, size_t begin, size_t end) {
  const Recurrence* job = task->args;
  const RecurrenceParams* params = PARAMS(task->node, RecurrenceParams);
  const int32_t* dims = task->node->outputs->dims;
  const size_t steps = dims[0], batch = dims[1], size = dims[2];
  const size_t width = cells[params->cell].gates * size, bytes = size * sizeof(float);
  const Interval part = round_part(task, steps);
  for (size_t item = begin; item < end; item++) {
    float* state = (float*)output_data(task, 1) + item * size;
    for (size_t at = 0; task->round == 0 && at < cells[params->cell].states; at++) {
      const float* start = (const float*)input_data(task, 3) + (at * batch + item) * size;
      memcpy(state + at * batch * size, start, bytes);
    }
    const Layer layer = {
        .size = size,
        .width = width,
        .weights = input_data(task, 1),
        .bias = input_data(task, 2),
        .hidden = state,
        .memory = params->cell == RECURRENT_CELL_LSTM ? state + batch * size : NULL,
        .sums = thread_data(task, job->sums),
        .gates = thread_data(task, job->gates)};
    for (size_t done = part.begin; done < part.end; done++) {
      const size_t row = (params->is_reversed ? steps - 1 - done : done) * batch + item;
      const float* shares = (const float*)input_data(task, 0) + row * width;
      const float* next = NULL;
      if (params->cell == RECURRENT_CELL_PLAIN) {
        next = plain_step(&layer, shares);
      } else if (params->cell == RECURRENT_CELL_LSTM) {
        next = lstm_step(&layer, shares);
      } else {
        next = gru_step(&layer, shares, params->cell == RECURRENT_CELL_GRU_RESET_AFTER);
      }
      memcpy(state, next, bytes);
      memcpy((float*)output_data(task, 0) + row * size, next, bytes);
    }
  }
}

void recurrence_prepare(StepBuilder* step, const Node* node) {
  const Operand *weights = &node->inputs[1], *out = node->outputs;
  const uint64_t width = weights->dims[1], bytes = (width + LANES) * sizeof(float);
  const Recurrence job = {step_thread_scratch(step, bytes), step_thread_scratch(step, bytes)};
  const uint64_t step_cycles = 100 + 4 * width + weights->size / 4;
  step_add_rounds(step, run_sequences, STEP_KEEP(step, job), out->dims[1],
                  step_cycles * out->dims[0]);
}
