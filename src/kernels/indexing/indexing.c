/* Moves rows by index. Only reindex refuses a bad index; gather and scatter pass over it. */
#include <string.h>

#include "kernels/layout/copy.h"
#include "kernels/scalars.h"
#include "kernels/simd.h"

/* Below this, a call of memcpy costs more than it saves. */
enum { LONG_ROW_BYTES = 256 };

ALWAYS_INLINE void copy_row(char* to, const char* from, size_t bytes) {
  if (bytes == sizeof(int32_t)) {
    memcpy(to, from, sizeof(int32_t));
  } else if (bytes == 1) {
    *to = *from;
  } else if (bytes < LONG_ROW_BYTES && bytes % sizeof(int32_t) == 0) {
    for (size_t at = 0; at < bytes; at += sizeof(v128_t)) {
      simd_store_some(to + at, wasm_v128_load(from + at), (bytes - at) / sizeof(int32_t));
    }
  } else {
    memcpy(to, from, bytes);
  }
}

/* reindex: coordinates [count, rank] -> the same cells under another shape, [count, new rank]. */
Status reindex_check(const Node* node) {
  const Operand* in = &node->inputs[0];
  const Operand* out = &node->outputs[0];
  WELL_FORMED(is_kind(in, TFX_INT32, 2) && is_kind(out, TFX_INT32, 2));
  WELL_FORMED(in->dims[0] == out->dims[0]);
  const size_t rank = in->dims[1];
  WELL_FORMED(node->param_count == rank + out->dims[1]);
  const ReindexAxis* shapes = PARAMS(node, ReindexAxis);
  COMPACT_LOOP
  for (size_t axis = 0; axis < node->param_count; axis++) WELL_FORMED(shapes[axis].size >= 0);
  const int32_t* coordinates = in->data;
  for (size_t start = 0; coordinates != NULL && start < in->size; start += rank) {
    COMPACT_LOOP
    for (size_t axis = 0; axis < rank; axis++) {
      const int32_t index = coordinates[start + axis];
      const int32_t limit = shapes[axis].size;
      REQUIRE(in_range(index, limit), "the index value %d is not in [0, %d]", index, limit - 1);
    }
  }
  COMPACT_LOOP
  for (size_t axis = rank; axis < node->param_count; axis++) {
    WELL_FORMED(shapes[axis].size > 0 || out->size == 0);
  }
  return TFX_OK;
}

static void reindex_rows(const Task* task, size_t begin, size_t end) {
  const Node* node = task->node;
  const size_t rank = node->inputs[0].dims[1], new_rank = node->outputs[0].dims[1];
  const ReindexAxis *shape = PARAMS(node, ReindexAxis), *new_shape = shape + rank;
  const int32_t* from = (const int32_t*)input_data(task, 0) + begin * rank;
  int32_t* to = (int32_t*)output_data(task, 0) + begin * new_rank;
  for (size_t row = begin; row < end; row++, from += rank, to += new_rank) {
    uint64_t cell = 0;
    COMPACT_LOOP
    for (size_t axis = 0; axis < rank; axis++) cell = cell * shape[axis].size + from[axis];
    COMPACT_LOOP
    for (size_t axis = new_rank - 1; axis > 0; axis--) {
      to[axis] = (int32_t)(cell % new_shape[axis].size);
      cell /= new_shape[axis].size;
    }
    to[0] = (int32_t)cell;
  }
}

void reindex_prepare(StepBuilder* step, const Node* node) {
  step_add(step, reindex_rows, NULL, node->inputs[0].dims[0], 8 * (uint64_t)node->param_count);
}

/* gather: x [batch, outer, rows, width], indices [batch, count] -> [batch, outer, count, width].
 * An index out of range gives zeros. */
Status gather_check(const Node* node) {
  const Operand* x = &node->inputs[0];
  const Operand* indices = &node->inputs[1];
  const Operand* out = &node->outputs[0];
  WELL_FORMED(x->rank == 4 && is_kind(indices, TFX_INT32, 2) && is_kind(out, x->dtype, 4));
  WELL_FORMED(indices->dims[0] == x->dims[0] && out->dims[0] == x->dims[0]);
  WELL_FORMED(out->dims[1] == x->dims[1] && out->dims[2] == indices->dims[1]);
  WELL_FORMED(out->dims[3] == x->dims[3]);
  return TFX_OK;
}

/* A table is one [rows, width] matrix of x. It may be as small as a pixel, so the loop moves to the
 * next table by counting, not by dividing. */
ALWAYS_INLINE void gather_rows_of(const Task* task, size_t begin, size_t end, size_t bytes,
                                  Interval part) {
  const Node* node = task->node;
  const Operand* x = &node->inputs[0];
  const size_t outer = x->dims[1], rows = x->dims[2], count = node->inputs[1].dims[1];
  const size_t table = begin / count;
  const char* from = (const char*)input_data(task, 0) + table * rows * bytes;
  const int32_t* indices = (const int32_t*)input_data(task, 1) + table / outer * count;
  size_t tables_left = outer - table % outer, i = begin % count;
  char* to = (char*)output_data(task, 0) + begin * bytes;
  NO_UNROLL
  for (const char* stop = to + (end - begin) * bytes; to != stop; to += bytes) {
    if (in_range(indices[i], rows)) {
      copy_row(to + part.begin, from + indices[i] * bytes + part.begin, part.end - part.begin);
    } else {
      memset(to + part.begin, 0, part.end - part.begin);
    }
    if (++i != count) continue;
    i = 0;
    from += rows * bytes;
    if (--tables_left != 0) continue;
    tables_left = outer;
    indices += count;
  }
}

static void gather_words(const Task* task, size_t begin, size_t end) {
  if (task->round == 0)
    gather_rows_of(task, begin, end, sizeof(int32_t), (Interval){0, sizeof(int32_t)});
}

static size_t row_bytes(const Operand* operand) {
  return channels_of(operand) * dtype_bytes(operand->dtype);
}

static void gather_rows(const Task* task, size_t begin, size_t end) {
  const size_t bytes = row_bytes(task->node->outputs);
  gather_rows_of(task, begin, end, bytes, round_part(task, bytes));
}

void gather_prepare(StepBuilder* step, const Node* node) {
  const Operand* out = &node->outputs[0];
  step_add_rounds(step, row_bytes(out) == sizeof(int32_t) ? gather_words : gather_rows, NULL,
                  dims_product(out, 0, 3), 4 + out->dims[3] / 2);
}

/* scatter: background, indices [count], updates [count or 1, width] -> [rows, width].
 * The background repeats to fill the output. The last update of a row wins, and one whose index
 * is out of range is dropped. */
Status scatter_check(const Node* node) {
  const Operand* background = &node->inputs[0];
  const Operand* indices = &node->inputs[1];
  const Operand* updates = &node->inputs[2];
  const Operand* out = &node->outputs[0];
  WELL_FORMED(is_kind(out, background->dtype, 2) && is_kind(updates, out->dtype, 2));
  WELL_FORMED(is_kind(indices, TFX_INT32, 1) && updates->dims[1] == out->dims[1]);
  WELL_FORMED(updates->dims[0] == indices->dims[0] || updates->dims[0] == 1);
  WELL_FORMED(out->size == 0 || (background->size > 0 && out->size % background->size == 0));
  return TFX_OK;
}

/* An item is some columns of every row. The args are the number of items. */
static void scatter_columns(const Task* task, size_t begin, size_t end) {
  const Node* node = task->node;
  const int32_t* indices = input_data(task, 1);
  const size_t rows = node->outputs->dims[0], pieces = *(const size_t*)task->args;
  const size_t bytes = row_bytes(node->outputs), stride = node->inputs[2].dims[0] == 1 ? 0 : bytes;
  const size_t first = part_of(bytes, begin, pieces).begin,
               last = part_of(bytes, end - 1, pieces).end;
  const Interval updates = round_part(task, node->inputs[1].size);
  const char* from = (const char*)input_data(task, 2) + updates.begin * stride + first;
  char* to = (char*)output_data(task, 0) + first;
  for (size_t i = updates.begin; i < updates.end; i++, from += stride) {
    if (in_range(indices[i], rows)) copy_row(to + indices[i] * bytes, from, last - first);
  }
}

void scatter_prepare(StepBuilder* step, const Node* node) {
  const Operand *background = &node->inputs[0], *out = &node->outputs[0];
  Copy copy;
  copy_begin(&copy, out, background->buffer);
  copy_add_axis(&copy, background->size, copy.element_bytes, copy.element_bytes);
  copy_add_axis(&copy, out->size / background->size, operand_bytes(background), 0);
  copy_prepare(step, &copy);
  const size_t row_cycles = 4 + out->dims[1] / 2, pieces = step_parts(step, row_cycles);
  step_add_rounds(step, scatter_columns, STEP_KEEP(step, pieces), pieces,
                  (uint64_t)node->inputs[1].size * (row_cycles / pieces));
}
