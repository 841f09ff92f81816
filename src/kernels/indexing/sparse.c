/* fill_empty_rows: coordinates [count, rank] -> the coordinates sorted by row, with one added for
 * each empty row, [count + rows, rank] and padded with zeros; whether each row was empty, [rows];
 * where each coordinate went, [count]; and how many there are now, []. */
#include "kernels/kernels.h"
#include "kernels/scalars.h"

Status fill_empty_rows_check(const Node* node) {
  const Operand* in = &node->inputs[0];
  const Operand* out = node->outputs;
  WELL_FORMED(is_kind(in, TFX_INT32, 2) && is_kind(&out[0], TFX_INT32, 2));
  REQUIRE(in->dims[1] > 0, "indices must have at least one column");
  const size_t count = in->dims[0], rows = out[1].size;
  WELL_FORMED((size_t)out[0].dims[0] == count + rows && out[0].dims[1] == in->dims[1]);
  WELL_FORMED(is_kind(&out[1], TFX_BOOL, 1) && is_vector(&out[2], TFX_INT32, count));
  WELL_FORMED(is_kind(&out[3], TFX_INT32, 0));
  const int32_t* coordinates = in->data;
  for (size_t at = 0; at < in->size; at += in->dims[1]) {
    WELL_FORMED(in_range(coordinates[at], rows));
  }
  return TFX_OK;
}

/* The args are a buffer of cursors. Each first counts its row's coordinates, and then holds the
 * row's next free place. */
static int32_t* cursors_of(const Task* task) {
  return buffer_data(task, *(const Buffer*)task->args);
}

static void count_coordinates(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Operand* in = task->node->inputs;
  const Interval part = round_part(task, in->dims[0]);
  const int32_t* from = input_data(task, 0);
  for (size_t i = part.begin; i < part.end; i++) cursors_of(task)[from[i * in->dims[1]]]++;
}

static void place_rows(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const size_t rank = task->node->inputs[0].dims[1];
  const Interval rows = round_part(task, task->node->outputs[1].size);
  int32_t *cursors = cursors_of(task), *to = output_data(task, 0), *total = output_data(task, 3);
  uint8_t* is_empty = output_data(task, 1);
  if (task->round == 0) *total = 0;
  for (size_t row = rows.begin; row < rows.end; row++) {
    const int32_t size = cursors[row];
    is_empty[row] = size == 0;
    cursors[row] = *total;
    to[*total * rank] = (int32_t)row;
    *total += size + is_empty[row];
  }
}

static void place_coordinates(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const size_t rank = task->node->inputs[0].dims[1];
  const Interval part = round_part(task, task->node->inputs[0].dims[0]);
  const int32_t* from = (const int32_t*)input_data(task, 0) + part.begin * rank;
  int32_t *cursors = cursors_of(task), *to = output_data(task, 0), *places = output_data(task, 2);
  for (size_t i = part.begin; i < part.end; i++, from += rank) {
    places[i] = cursors[from[0]]++;
    COMPACT_LOOP
    for (size_t axis = 0; axis < rank; axis++) to[places[i] * rank + axis] = from[axis];
  }
}

void fill_empty_rows_prepare(StepBuilder* step, const Node* node) {
  const uint64_t rows = node->outputs[1].size, values = node->inputs->size;
  const Buffer cursors = step_zeros(step, sizeof(int32_t) * rows);
  const void* args = STEP_KEEP(step, cursors);
  step_clear(step, node->outputs->buffer, operand_bytes(node->outputs));
  step_add_rounds(step, count_coordinates, args, 1, 2 * values);
  step_add_rounds(step, place_rows, args, 1, 8 * rows);
  step_add_rounds(step, place_coordinates, args, 1, 8 * values);
}
