/* Sums by key. Floats add up in double precision; int32 wraps, and a sum of bools is their or. */
#include <string.h>

#include "kernels/kernels.h"
#include "kernels/scalars.h"

/* Rows of `count` keys, each of which adds its weight to one of its row's bins. */
typedef struct {
  Buffer keys;
  Buffer weights; /* Of the output's dtype. For int32, NULL stands for ones. */
  size_t rows, count, bins;
  Buffer sums;
} Tally;

static void tally_floats(const Task* task, size_t begin, size_t end) {
  const Tally job = *(const Tally*)task->args;
  const int32_t* keys = buffer_data(task, job.keys);
  const float* weights = buffer_data(task, job.weights);
  const Interval part = round_part(task, job.count);
  double* sums = (double*)buffer_data(task, job.sums) + begin * job.bins;
  for (size_t row = begin; row < end; row++, sums += job.bins) {
    for (size_t i = row * job.count + part.begin; i < row * job.count + part.end; i++) {
      if (in_range(keys[i], job.bins)) sums[keys[i]] += weights[i];
    }
  }
}

static void round_sums(const Task* task, size_t begin, size_t end) {
  const double* sums = buffer_data(task, ((const Tally*)task->args)->sums);
  float* out = output_data(task, 0);
  for (size_t bin = begin; bin < end; bin++) out[bin] = (float)sums[bin];
}

static void tally_ints(const Task* task, size_t begin, size_t end) {
  const Tally job = *(const Tally*)task->args;
  const int32_t* keys = buffer_data(task, job.keys);
  const uint32_t* weights = buffer_data(task, job.weights);
  const Interval part = round_part(task, job.count);
  uint32_t* sums = (uint32_t*)buffer_data(task, job.sums) + begin * job.bins;
  for (size_t row = begin; row < end; row++, sums += job.bins) {
    for (size_t i = row * job.count + part.begin; i < row * job.count + part.end; i++) {
      if (in_range(keys[i], job.bins)) sums[keys[i]] += weights ? weights[i] : 1;
    }
  }
}

static void add_tally(StepBuilder* step, Tally job) {
  const Operand* out = step->node->outputs;
  const bool is_float = out->dtype == TFX_FLOAT32;
  const uint64_t bytes = (uint64_t)out->size * (is_float ? sizeof(double) : sizeof(int32_t));
  job.sums = is_float ? step_scratch(step, bytes) : out->buffer;
  const void* args = STEP_KEEP(step, job);
  step_clear(step, job.sums, bytes);
  step_add_rounds(step, is_float ? tally_floats : tally_ints, args, job.rows,
                  1 + 4 * (uint64_t)job.count);
  if (is_float) step_add(step, round_sums, args, out->size, 1);
}

/* segment_sum: data [rows, width], ids [count], and optionally the row of data that each id
 * goes with, [count] -> [segments, width]. An id or row out of range adds nothing. */
Status segment_sum_check(const Node* node) {
  const Operand* data = &node->inputs[0];
  const Operand* ids = &node->inputs[1];
  const Operand* out = &node->outputs[0];
  WELL_FORMED(is_real(data) && data->rank == 2 && is_kind(out, data->dtype, 2));
  WELL_FORMED(out->dims[1] == data->dims[1] && is_kind(ids, TFX_INT32, 1));
  WELL_FORMED(node->input_count == 2 || is_vector(&node->inputs[2], TFX_INT32, ids->size));
  WELL_FORMED(HAS_PARAMS(node, SegmentSumParams));
  return TFX_OK;
}

/* Segment s sums the rows of data from sorted_rows[starts[s]] up to sorted_rows[starts[s + 1]]. */
typedef struct {
  Buffer starts, sorted_rows;
  Buffer partial; /* The sums between rounds, in eight bytes each. */
  bool places_rows;
} Segments;

/* The first and the last pass of a counting sort. Once grouped, segments are independent, and need
 * no float64 copy of the output. */
static void count_or_place_rows(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Node* node = task->node;
  const Segments* job = task->args;
  uint32_t *starts = buffer_data(task, job->starts),
           *sorted_rows = buffer_data(task, job->sorted_rows);
  const int32_t* ids = input_data(task, 1);
  const int32_t* rows = node->input_count == 3 ? input_data(task, 2) : NULL;
  const size_t count = node->inputs[1].size;
  const size_t segments = node->outputs->dims[0], height = node->inputs->dims[0];
  const Interval from_end = round_part(task, count);
  COMPACT_LOOP
  for (size_t i = count - from_end.begin; i-- > count - from_end.end;) {
    const int32_t row = rows ? rows[i] : (int32_t)i;
    if (!in_range(ids[i], segments) || !in_range(row, height)) continue;
    if (job->places_rows) {
      sorted_rows[--starts[ids[i]]] = row;
    } else {
      starts[ids[i]]++;
    }
  }
}

static void add_up_counts(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  uint32_t* starts = buffer_data(task, ((const Segments*)task->args)->starts);
  const Interval ids = round_part(task, task->node->outputs->dims[0]);
  COMPACT_LOOP
  for (size_t id = ids.begin; id < ids.end; id++) starts[id + 1] += starts[id];
}

enum { BLOCK_COLUMNS = 256 };

/* One round's rows of a segment, in some columns. */
typedef struct {
  const uint32_t* rows;
  size_t row_count;
  size_t column;
  size_t width;
  size_t target; /* Where the first sum goes in the output. */
  uint32_t divisor;
} Block;

static void sum_floats(const Task* task, const Operand* data, Block block) {
  const float* columns = (const float*)data->data + block.column;
  const size_t stride = data->dims[1];
  double* partial = buffer_data(task, ((const Segments*)task->args)->partial);
  double sums[BLOCK_COLUMNS];
  /* Only a sum that starts from minus zero keeps the sign of every other zero. */
  for (size_t j = 0; j < block.width; j++) sums[j] = task->round ? partial[block.target + j] : -0.0;
  for (size_t i = 0; i < block.row_count; i++) {
    for (size_t j = 0; j < block.width; j++) sums[j] += columns[block.rows[i] * stride + j];
  }
  if (!is_last_round(task)) memcpy(partial + block.target, sums, block.width * sizeof *sums);
  float* out = (float*)output_data(task, 0) + block.target;
  const double scale = 1.0 / block.divisor;
  for (size_t j = 0; j < block.width; j++) out[j] = (float)(sums[j] * scale);
}

static void sum_integers(const Task* task, const Operand* data, Block block) {
  const TfxDtype dtype = data->dtype;
  int64_t* partial = buffer_data(task, ((const Segments*)task->args)->partial);
  for (size_t j = 0; j < block.width; j++) {
    int64_t sum = task->round != 0 ? partial[block.target + j] : 0;
    COMPACT_LOOP
    for (size_t i = 0; i < block.row_count; i++) {
      const size_t at = block.rows[i] * data->dims[1] + block.column + j;
      sum += order_key(data->data, dtype, at);
    }
    if (!is_last_round(task)) partial[block.target + j] = sum;
    sum /= block.divisor;
    if (dtype == TFX_BOOL) {
      ((uint8_t*)output_data(task, 0))[block.target + j] = sum != 0;
    } else {
      ((uint32_t*)output_data(task, 0))[block.target + j] = (uint32_t)sum;
    }
  }
}

/* An item is one block of columns of one segment. */
static void sum_segments(const Task* task, size_t begin, size_t end) {
  const Segments* job = task->args;
  const uint32_t *starts = buffer_data(task, job->starts),
                 *sorted_rows = buffer_data(task, job->sorted_rows);
  const bool is_mean = PARAMS(task->node, SegmentSumParams)->is_mean;
  const Operand data = bound_input(task, 0);
  const size_t width = data.dims[1], blocks = divide_up(width, BLOCK_COLUMNS);
  const size_t value_bytes = dtype_bytes(data.dtype);
  for (size_t item = begin; item < end; item++) {
    const size_t id = item / blocks, column = item % blocks * BLOCK_COLUMNS;
    const size_t row_count = starts[id + 1] - starts[id];
    const Interval part = round_part(task, row_count);
    const Block block = {
        .rows = sorted_rows + starts[id] + part.begin,
        .row_count = part.end - part.begin,
        .column = column,
        .width = min_size(BLOCK_COLUMNS, width - column),
        .target = id * width + column,
        .divisor = is_mean ? row_count : 1,
    };
    char* to = (char*)output_data(task, 0) + block.target * value_bytes;
    if (row_count == 0) {
      memset(to, 0, block.width * value_bytes);
    } else if (row_count == 1) {
      const size_t first = sorted_rows[starts[id]] * width + column;
      memcpy(to, (const char*)data.data + first * value_bytes, block.width * value_bytes);
    } else {
      (data.dtype == TFX_FLOAT32 ? sum_floats : sum_integers)(task, &data, block);
    }
  }
}

void segment_sum_prepare(StepBuilder* step, const Node* node) {
  const Operand* out = &node->outputs[0];
  const uint64_t segments = out->dims[0], count = node->inputs[1].size;
  const bool is_mean = PARAMS(node, SegmentSumParams)->is_mean;
  const bool is_plain_sum = node->input_count == 2 && !is_mean && out->dtype != TFX_BOOL;
  /* Single numbers are quicker to add where they belong than to sort first. */
  if (is_plain_sum && out->dims[1] == 1 && take_option(step, "tally", true)) {
    const size_t length = min_size(count, node->inputs[0].size);
    add_tally(step,
              (Tally){node->inputs[1].buffer, node->inputs[0].buffer, 1, length, .bins = segments});
    return;
  }
  const size_t width = out->dims[1];
  const uint64_t cycles = (1 + count / segments) * (4 + min_size(width, BLOCK_COLUMNS));
  const uint64_t carried = step_parts(step, cycles) > 1 ? out->size : 0;
  Segments job = {step_zeros(step, sizeof(uint32_t) * (segments + 1)),
                  step_scratch(step, sizeof(uint32_t) * count),
                  step_scratch(step, sizeof(double) * carried), false};
  const void* args = STEP_KEEP(step, job);
  step_add_rounds(step, count_or_place_rows, args, 1, 4 * count);
  step_add_rounds(step, add_up_counts, args, 1, 2 * segments);
  job.places_rows = true;
  step_add_rounds(step, count_or_place_rows, STEP_KEEP(step, job), 1, 4 * count);
  step_add_rounds(step, sum_segments, args, segments * divide_up(width, BLOCK_COLUMNS), cycles);
}

/* bincount: x [rows, count], and optionally as many weights -> [rows, bins], int32 or, with
 * float32 weights, float32. A value past the last bin is dropped. */
Status bincount_check(const Node* node) {
  const Operand* x = &node->inputs[0];
  const Operand* weights = &node->inputs[node->input_count - 1];
  const Operand* out = &node->outputs[0];
  WELL_FORMED(is_kind(x, TFX_INT32, 2) && is_kind(out, weights->dtype, 2));
  WELL_FORMED((out->dtype == TFX_INT32 || out->dtype == TFX_FLOAT32) && out->dims[0] == x->dims[0]);
  REQUIRE(weights->size == x->size, "there are %d weights for %d values", (int32_t)weights->size,
          (int32_t)x->size);
  const int32_t* values = x->data;
  for (size_t i = 0; i < x->size; i++) {
    REQUIRE(values[i] >= 0, "Input x must be non-negative, but holds %d", values[i]);
  }
  return TFX_OK;
}

void bincount_prepare(StepBuilder* step, const Node* node) {
  const Operand* x = &node->inputs[0];
  const Buffer weights = node->input_count == 2 ? node->inputs[1].buffer : (Buffer){0};
  add_tally(step,
            (Tally){x->buffer, weights, x->dims[0], x->dims[1], .bins = node->outputs[0].dims[1]});
}
