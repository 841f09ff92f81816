/* concat(inputs...)
 *
 * append(x, more) is a concat in which `more` follows all of x. If x comes from an earlier job and
 * the result is kept, the runtime tries to give the two one block, which holds x already. */
#include "kernels/layout/copy.h"
#include "kernels/simd.h"

enum { STRIP_ROW_MULTIPLE = 8 };

Status concat_check(const Node* node) {
  const Operand* out = node->outputs;
  WELL_FORMED(HAS_PARAMS(node, ConcatParams));
  const int32_t joined = PARAMS(node, ConcatParams)->axis;
  WELL_FORMED(joined >= 0 && joined < out->rank);
  int64_t length = 0;
  for (size_t index = 0; index < node->input_count; index++) {
    const Operand* in = &node->inputs[index];
    WELL_FORMED(same_kind(in, out));
    for (int32_t axis = 0; axis < out->rank; axis++) {
      WELL_FORMED(axis == joined || in->dims[axis] == out->dims[axis]);
    }
    length += in->dims[joined];
  }
  WELL_FORMED(length == out->dims[joined]);
  return TFX_OK;
}

/* The output as a matrix, each row of which holds one row of every input. */
typedef struct {
  const Operand* inputs;
  int32_t axis;
  size_t rows, row_bytes;
  size_t slice_bytes; /* Of one index along the axis, within a row. */
  size_t strip_rows;
  bool is_thin_pair;
} Concat;

static size_t input_row_bytes(const Concat* concat, size_t index) {
  return concat->inputs[index].dims[concat->axis] * concat->slice_bytes;
}

/* Collects up to four inputs from `index` on whose rows are single words. */
static size_t word_streams(const Task* task, size_t index, size_t row, Address* streams) {
  size_t count = 0;
  for (; count < LANES && index < task->node->input_count; count++, index++) {
    const int32_t* words = input_data(task, index);
    if (input_row_bytes(task->args, index) != sizeof *words) break;
    streams[count] = (Address)words + row * sizeof *words;
  }
  return count;
}

static void join_rows(const Task* task, size_t row, size_t rows) {
  const Concat* concat = task->args;
  Address to = (Address)output_data(task, 0) + row * concat->row_bytes;
  for (size_t index = 0; index < task->node->input_count;) {
    const Address from = (Address)input_data(task, index);
    const size_t bytes = input_row_bytes(concat, index);
    Address streams[LANES];
    const size_t taken = max_size(1, word_streams(task, index, row, streams));
    if (taken > 1) {
      interleave_words(to, concat->row_bytes, streams, taken, rows);
    } else if (bytes > 0) {
      const CopyAxis columns = {rows, concat->row_bytes, bytes};
      copy_plane((Plane){to, from + row * bytes, {1, 0, 0}, columns, bytes});
    }
    to += taken * bytes;
    index += taken;
  }
}

/* Moves a whole vector for each row of an input. The next row overwrites the excess, so the last
 * rows are left to an exact loop. Returns how many rows it filled. */
static size_t join_thin_pair(const Task* task, size_t row, size_t rows) {
  enum { TURN = 4, ROWS_LEFT = 2 };
  const Concat* concat = task->args;
  const size_t first_bytes = input_row_bytes(concat, 0), second_bytes = input_row_bytes(concat, 1);
  const char* first = (const char*)input_data(task, 0) + row * first_bytes;
  const char* second = (const char*)input_data(task, 1) + row * second_bytes;
  char* to = (char*)output_data(task, 0) + row * concat->row_bytes;
  size_t done = 0;
  NO_UNROLL
  for (; done + TURN + ROWS_LEFT <= rows; done += TURN) {
    UNROLL
    for (size_t i = 0; i < TURN; i++, first += first_bytes, second += second_bytes) {
      wasm_v128_store(to, wasm_v128_load(first));
      to += first_bytes;
      wasm_v128_store(to, wasm_v128_load(second));
      to += second_bytes;
    }
  }
  return done;
}

static void join_strips(const Task* task, size_t begin, size_t end) {
  const Concat* concat = task->args;
  for (size_t strip = begin; strip < end; strip++) {
    const size_t row = strip * concat->strip_rows;
    const size_t rows = min_size(concat->strip_rows, concat->rows - row);
    const size_t done = concat->is_thin_pair ? join_thin_pair(task, row, rows) : 0;
    join_rows(task, row + done, rows - done);
  }
}

/* Two inputs whose rows fit a vector, as colour pixels do. Single words have a better loop. */
static bool is_thin_pair(const Concat* concat, const Node* node) {
  if (node->input_count != 2 || concat->row_bytes <= 2 * sizeof(float)) return false;
  return max_size(input_row_bytes(concat, 0), input_row_bytes(concat, 1)) <= sizeof(v128_t);
}

/* Copies rows that lie one after another in an input, to `offset` bytes into those of the output.
 */
static void copy_input(StepBuilder* step, const Node* node, size_t index, size_t rows,
                       size_t offset) {
  const size_t bytes = operand_bytes(&node->inputs[index]) / rows;
  Copy copy;
  copy_begin(&copy, node->outputs, node->inputs[index].buffer);
  copy.to.offset += offset;
  copy_add_axis(&copy, bytes / copy.element_bytes, copy.element_bytes, copy.element_bytes);
  copy_add_axis(&copy, rows, operand_bytes(node->outputs) / rows, bytes);
  copy_prepare(step, &copy);
}

void concat_prepare(StepBuilder* step, const Node* node) {
  const Operand* out = node->outputs;
  const int32_t axis = PARAMS(node, ConcatParams)->axis;
  Concat concat = {.inputs = node->inputs, .axis = axis, .rows = dims_product(out, 0, axis)};
  concat.row_bytes = operand_bytes(out) / concat.rows;
  concat.slice_bytes = concat.row_bytes / out->dims[axis];
  /* All inputs fill a strip of rows while it is in the first-level cache. Rows longer than that
   * gain nothing, and may be too few for threads to share. */
  if (!take_option(step, "concat_strips", concat.row_bytes <= BLOCK_BYTES)) {
    for (size_t index = 0, offset = 0; index < node->input_count; index++) {
      copy_input(step, node, index, concat.rows, offset);
      offset += input_row_bytes(&concat, index);
    }
    return;
  }
  concat.strip_rows = round_up(divide_up(BLOCK_BYTES, concat.row_bytes), STRIP_ROW_MULTIPLE);
  concat.is_thin_pair = is_thin_pair(&concat, node);
  const size_t strips = divide_up(concat.rows, concat.strip_rows);
  step_add(step, join_strips, STEP_KEEP(step, concat), strips,
           1 + operand_bytes(out) / strips / COPY_BYTES_PER_CYCLE);
}

Status append_check(const Node* node) {
  TRY(concat_check(node));
  WELL_FORMED(dims_product(node->outputs, 0, PARAMS(node, ConcatParams)->axis) == 1);
  return TFX_OK;
}

static void note_move(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  Flag* has_moved = buffer_data(task, *(const Buffer*)task->args);
  *has_moved = input_data(task, 0) != output_data(task, 0);
}

void append_prepare(StepBuilder* step, const Node* node) {
  const Buffer has_moved = step_scratch(step, sizeof(Flag));
  copy_input(step, node, 1, 1, operand_bytes(node->inputs));
  step_add_serial(step, note_move, STEP_KEEP(step, has_moved), 1);
  step->condition = (Condition){has_moved, true};
  copy_input(step, node, 0, 1, 0);
}
