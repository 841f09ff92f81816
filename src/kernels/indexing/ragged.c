/* Ragged rows. Row r of a ragged tensor holds its values from splits[r] up to splits[r + 1]. */
#include <math.h>

#include "kernels/kernels.h"
#include "kernels/scalars.h"

static bool has_one_per_row(const Operand* operand, size_t rows) {
  return is_real(operand) && (operand->size == rows || operand->size == 1);
}

static double row_value(const Operand* operand, size_t row) {
  return real_at(operand, operand->size == 1 ? 0 : row);
}

/* `in` is the starts, the limits and the deltas. */
static double range_length(const Operand* in, size_t row) {
  const double steps = (row_value(&in[1], row) - row_value(&in[0], row)) / row_value(&in[2], row);
  return steps < 0 ? 0 : ceil(steps);
}

/* range_splits: starts, limits and deltas, each [rows] or one value -> splits [rows + 1]. */
Status range_splits_check(const Node* node) {
  WELL_FORMED(is_kind(&node->outputs[0], TFX_INT32, 1) && node->outputs[0].size > 0);
  const size_t rows = node->outputs[0].size - 1;
  COMPACT_LOOP
  for (size_t i = 0; i < 3; i++) WELL_FORMED(has_one_per_row(&node->inputs[i], rows));
  double total = 0;
  for (size_t row = 0; row < rows; row++) {
    REQUIRE(row_value(&node->inputs[2], row) != 0, "Requires delta != 0");
    total += range_length(node->inputs, row);
    REQUIRE(!isnan(total), "the length of row %d is NaN", (int32_t)row);
    REQUIRE(total <= INT32_MAX, "Requires ((limit - start) / delta) <= %d", INT32_MAX);
  }
  return TFX_OK;
}

static void fill_splits(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Operand in[] = {bound_input(task, 0), bound_input(task, 1), bound_input(task, 2)};
  int32_t* splits = output_data(task, 0);
  splits[0] = 0;
  const Interval rows = round_part(task, task->node->outputs[0].size - 1);
  for (size_t row = rows.begin; row < rows.end; row++) {
    splits[row + 1] = splits[row] + (int32_t)range_length(in, row);
  }
}

void range_splits_prepare(StepBuilder* step, const Node* node) {
  step_add_rounds(step, fill_splits, NULL, 1, 20 * (uint64_t)node->outputs->size);
}

/* Refuses splits that do not rise from 0 to `count`. */
static Status check_splits(const Operand* operand, size_t count) {
  const int32_t* splits = operand->data;
  REQUIRE(operand->size > 0 && splits[0] == 0, "row splits must start at 0");
  COMPACT_LOOP
  for (size_t i = 1; i < operand->size; i++) {
    REQUIRE(splits[i - 1] <= splits[i], "row splits must not fall, but %d follows %d", splits[i],
            splits[i - 1]);
  }
  WELL_FORMED((size_t)splits[operand->size - 1] == count);
  return TFX_OK;
}

/* range_values: splits [rows + 1], starts and deltas -> the values of every row, in one vector. */
Status range_values_check(const Node* node) {
  const Operand* in = node->inputs;
  const Operand* out = &node->outputs[0];
  WELL_FORMED(is_kind(&in[0], TFX_INT32, 1) &&
              (out->dtype == TFX_INT32 || out->dtype == TFX_FLOAT32));
  TRY(check_splits(&in[0], out->size));
  WELL_FORMED(has_one_per_row(&in[1], in[0].size - 1) && has_one_per_row(&in[2], in[0].size - 1));
  return TFX_OK;
}

static void fill_ranges(const Task* task, size_t begin, size_t end) {
  const int32_t* splits = input_data(task, 0);
  const Operand starts = bound_input(task, 1), deltas = bound_input(task, 2);
  const bool is_float = task->node->outputs->dtype == TFX_FLOAT32;
  void* out = output_data(task, 0);
  for (size_t row = begin; row < end; row++) {
    const double delta = row_value(&deltas, row);
    const Interval part = round_part(task, splits[row + 1] - splits[row]);
    double value = row_value(&starts, row) + (part.begin != 0 ? part.begin * delta : 0);
    COMPACT_LOOP
    for (size_t at = splits[row] + part.begin; at < splits[row] + part.end; at++, value += delta) {
      if (is_float) {
        ((float*)out)[at] = (float)value;
      } else {
        ((int32_t*)out)[at] = __builtin_wasm_trunc_saturate_s_i32_f64(value);
      }
    }
  }
}

void range_values_prepare(StepBuilder* step, const Node* node) {
  const size_t rows = node->inputs[0].size - 1;
  step_add_rounds(step, fill_ranges, NULL, rows, 10 + 4 * (uint64_t)(node->outputs->size / rows));
}

/* ragged_cells: one level's partition, and the cell of each of its rows unless it is the first
 * level -> the cell of each item in a dense tensor, or -1 for an item that does not fit. */
Status ragged_cells_check(const Node* node) {
  const Operand* partition = &node->inputs[0];
  const Operand* out = &node->outputs[0];
  WELL_FORMED(partition->dtype == TFX_INT32 && out->dtype == TFX_INT32);
  WELL_FORMED(node->inputs[node->input_count - 1].dtype == TFX_INT32);
  WELL_FORMED(HAS_PARAMS(node, RaggedCellsParams));
  const RaggedCellsParams* params = PARAMS(node, RaggedCellsParams);
  const int64_t rows = params->rows, width = params->width;
  WELL_FORMED(rows >= 0 && width >= 0 && rows * width <= INT32_MAX);
  if (params->is_splits) return check_splits(partition, out->size);
  WELL_FORMED(partition->size == out->size);
  return TFX_OK;
}

static int32_t cell_of(const Task* task, int32_t row, int32_t column) {
  const Node* node = task->node;
  const RaggedCellsParams* params = PARAMS(node, RaggedCellsParams);
  if (node->input_count == 2) {
    const int32_t* parents = input_data(task, 1);
    row = in_range(row, node->inputs[1].size) ? parents[row] : -1;
  }
  const int32_t width = params->width;
  return in_range(row, params->rows) && column < width ? row * width + column : -1;
}

/* The row of the latest item, and that row's first item. The args are a buffer of this. */
typedef struct {
  int32_t row, first;
} Cursor;

static void fill_cells(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Node* node = task->node;
  const RaggedCellsParams* params = PARAMS(node, RaggedCellsParams);
  const int32_t* partition = input_data(task, 0);
  const Interval items = round_part(task, node->outputs[0].size);
  Cursor* cursor = buffer_data(task, *(const Buffer*)task->args);
  int32_t row = cursor->row, first = cursor->first;
  int32_t* cells = output_data(task, 0);
  for (int32_t item = items.begin; item < (int32_t)items.end; item++) {
    if (params->is_splits) {
      while (partition[row + 1] <= item) first = partition[++row];
    } else if (partition[item] != row) {
      row = partition[item];
      first = item;
    }
    cells[item] = cell_of(task, row, item - first);
  }
  *cursor = (Cursor){row, first};
}

void ragged_cells_prepare(StepBuilder* step, const Node* node) {
  const Buffer cursor = step_zeros(step, sizeof(Cursor));
  step_add_rounds(step, fill_cells, STEP_KEEP(step, cursor), 1, 8 * (uint64_t)node->outputs->size);
}
