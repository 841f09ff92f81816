/* Products whose weights have 8 or 4 bits: the table of their kinds, and all that the kinds share.
 *
 * pack_quantized: a file's bytes as int32 words, float32 scales [columns, blocks] and, if there are
 * any, float32 zeros of that shape. It gives the weights in their kind's layout, as int32 words.
 *
 * quantized_matmul: x [..., depth] and such weights give [..., columns], in float32. */
#include "kernels/gemm/quantized.h"

#include "kernels/kernels.h"

enum { PRODUCTS_PER_CYCLE = 8 * LANE_TERMS / 2, WEIGHTS_PER_CYCLE = 4, MOST_ITEM_ROWS = 128 };

/* Up to here a sum fits 32 bits, when both operands have 8 bits and a zero. */
enum { DEEPEST_QUANTIZED = 1 << 15 };

typedef struct WeightKindInfo {
  /* For the kinds that pack_quantized lays out. An item of `pack` is a grain of columns. */
  uint64_t (*bytes)(const QuantizedParams* shape);
  RangeFunction* pack;
  /* Chooses the loops and `mr`, and states the scratch. */
  void (*prepare)(StepBuilder* step, QuantizedJob* job);
  RangeFunction* quantize_rows;
  /* For at most `mr` rows and MOST_INT8_COLUMNS columns, from the start of a grain. */
  void (*multiply_group)(const Task* task, const Epilogue* epilogue, Tile tile);
} WeightKindInfo;

static uint64_t int8_bytes(const QuantizedParams* shape) {
  const uint64_t zeros = shape->has_zeros ? round_up(shape->columns, INT8_GRAIN) : 0;
  return int8_weights_bytes(shape->depth, shape->columns) + zeros * sizeof(int32_t);
}

static const WeightKindInfo kinds[] = {
    [WEIGHT_KIND_INT8] = {int8_bytes, pack_int8_weights, prepare_int8_weights, quantize_int8_rows,
                          multiply_int8_group},
    [WEIGHT_KIND_INT4] = {int4_bytes, pack_int4_weights, prepare_int4_weights, quantize_int4_rows,
                          multiply_int4_group},
    [WEIGHT_KIND_ROUNDED_FLOAT] = {NULL, NULL, prepare_float_weights, quantize_int8_rows,
                                   multiply_int8_group},
};

/* All rows pass a block of weights while that is in cache. */
static void multiply_tile(const Task* task, const Epilogue* epilogue, Tile tile) {
  const QuantizedJob* job = task->args;
  for (size_t done = 0, columns = 0; done < tile.columns; done += columns) {
    const size_t left = tile.columns - done;
    const size_t even = divide_up(left, divide_up(left, job->block_columns));
    columns = min_size(round_up(even, INT8_GRAIN), left);
    for (size_t row = 0, rows = 0; row < tile.rows; row += rows) {
      rows = even_piece(tile.rows - row, job->mr);
      job->kind->multiply_group(
          task, epilogue, (Tile){tile.first_row + row, rows, tile.first_column + done, columns});
    }
  }
}

static void multiply_items(const Task* task, size_t begin, size_t end) {
  const QuantizedJob* job = task->args;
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
static void choose_items(QuantizedJob* job, const Engine* engine) {
  enum { FEWEST_GROUPS_PER_THREAD = 8 };
  const Matmul* matmul = &job->matmul;
  const size_t mr = job->mr;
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

static void prepare_product(StepBuilder* step, QuantizedJob start) {
  QuantizedJob* job = step_allocate(step, sizeof *job);
  if (job == NULL) return;
  *job = start;
  job->kind->prepare(step, job);
  choose_items(job, step->engine);
  const Matmul* matmul = &job->matmul;
  step_add(step, job->kind->quantize_rows, job, matmul->rows, matmul->depth);
  const uint64_t weights = (uint64_t)round_up(matmul->depth, INT8_TURN) * job->item_columns;
  step_add_coarse(step, multiply_items, job, divide_up(matmul->rows, job->item_rows) * job->across,
                  weights * min_size(job->item_rows, matmul->rows) / PRODUCTS_PER_CYCLE +
                      weights / WEIGHTS_PER_CYCLE);
}

void int8_prepare(StepBuilder* step, const void* problem) {
  prepare_product(step, (QuantizedJob){.matmul = *(const Matmul*)problem,
                                       .kind = &kinds[WEIGHT_KIND_ROUNDED_FLOAT]});
}

static Status check_packed(const QuantizedParams* shape, const Operand* packed) {
  WELL_FORMED(shape->kind == WEIGHT_KIND_INT8 || shape->kind == WEIGHT_KIND_INT4);
  WELL_FORMED(shape->depth > 0 && shape->depth <= DEEPEST_QUANTIZED && shape->columns > 0);
  WELL_FORMED(packed->dtype == TFX_INT32);
  WELL_FORMED((uint64_t)packed->size * sizeof(int32_t) == kinds[shape->kind].bytes(shape));
  return TFX_OK;
}

Status pack_quantized_check(const Node* node) {
  WELL_FORMED(node->param_count ==
              PARAM_WORDS(QuantizedParams) + PARAM_WORDS(QuantizedSourceParams));
  const QuantizedParams* shape = PARAMS(node, QuantizedParams);
  const int32_t block = source_params(node)->block_size;
  TRY(check_packed(shape, node->outputs));
  const bool is_int4 = shape->kind == WEIGHT_KIND_INT4;
  WELL_FORMED(is_int4 ? block > 0 && block % INT4_BLOCK == 0 : block == shape->depth);
  WELL_FORMED(node->input_count == (shape->has_zeros ? 3u : 2u));
  const uint64_t blocks = (uint64_t)divide_up(shape->depth, block) * shape->columns;
  WELL_FORMED(node->inputs[0].dtype == TFX_INT32);
  WELL_FORMED((uint64_t)node->inputs[0].size * sizeof(int32_t) >= blocks * block >> is_int4);
  for (size_t i = 1; i < node->input_count; i++) {
    WELL_FORMED(node->inputs[i].dtype == TFX_FLOAT32 && node->inputs[i].size == blocks);
  }
  return TFX_OK;
}

void pack_quantized_prepare(StepBuilder* step, const Node* node) {
  const QuantizedParams* shape = PARAMS(node, QuantizedParams);
  step_add(step, kinds[shape->kind].pack, NULL, divide_up(shape->columns, INT8_GRAIN),
           (uint64_t)shape->depth * INT8_GRAIN * 2);
}

Status quantized_matmul_check(const Node* node) {
  WELL_FORMED(HAS_PARAMS(node, QuantizedParams));
  const QuantizedParams* shape = PARAMS(node, QuantizedParams);
  const Operand *x = node->inputs, *y = node->outputs;
  TRY(check_packed(shape, &node->inputs[1]));
  WELL_FORMED(x->rank > 0 && x->dtype == TFX_FLOAT32 && is_kind(y, TFX_FLOAT32, x->rank));
  WELL_FORMED(channels_of(x) == (size_t)shape->depth && channels_of(y) == (size_t)shape->columns);
  WELL_FORMED(x->size / shape->depth == y->size / shape->columns);
  return TFX_OK;
}

void quantized_matmul_prepare(StepBuilder* step, const Node* node) {
  const QuantizedParams* shape = PARAMS(node, QuantizedParams);
  const Matmul matmul = {.node = node,
                         .rows = node->inputs->size / shape->depth,
                         .depth = shape->depth,
                         .columns = shape->columns,
                         .epilogue = epilogue_prepare(step, node)};
  prepare_product(step, (QuantizedJob){.matmul = matmul,
                                       .kind = &kinds[shape->kind],
                                       .has_zeros = shape->has_zeros != 0,
                                       .weights = node->inputs[1].buffer});
}
