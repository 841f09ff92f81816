/* attention. The scores of a few queries are made, weighed and used while they are in cache. Each
 * row of scores is whole, so the arithmetic is that of the separate ops, whatever the mask. */
#include "kernels/attention/attention.h"

#include "kernels/add_scaled.h"
#include "kernels/gemm/gemm.h"
#include "kernels/reductions/softmax.h"

/* The values are packed in pieces of this many rows, which stay in cache and keep each sum short.
 */
enum { PIECE = 512 };

typedef struct {
  const AttentionNode* node;
  size_t queries, keys, width; /* The width is that of the values. */
  size_t tile_rows, tiles, pieces;
  Gemm score, mix;
  EpiloguePlan score_epilogue, mix_epilogue;
  /* For each matrix of a group: its keys, and then the pieces of its values. */
  Buffer packed;
  size_t matrix_floats;
  ThreadBuffer scores, piece_sums;
} Attention;

/* Some matrices that are packed together, and then used. */
typedef struct {
  const Attention* attention;
  size_t first_matrix;
} Group;

size_t matrix_offset(const MatrixStack* stack, size_t matrix) {
  size_t offset = stack->offset;
  for (const StackAxis* axis = stack->axes + FIRST_BATCH_AXIS; matrix != 0; axis++) {
    offset += matrix % axis->size * axis->stride;
    matrix /= axis->size;
  }
  return offset;
}

/* `index` counts the matrices of a group. */
static PackedWeights packed_keys(const Task* task, const Attention* job, size_t index) {
  PackedWeights keys = job->score.weights;
  keys.values = (float*)buffer_data(task, job->packed) + index * job->matrix_floats;
  return keys;
}

static PackedWeights packed_values(const Attention* job, PackedWeights keys, size_t piece) {
  PackedWeights values = job->mix.weights;
  values.values = nth_matrix(keys, 1).values;
  values = nth_matrix(values, piece);
  values.depth = min_size(PIECE, job->keys - piece * PIECE);
  return values;
}

/* An item is one piece of the keys or of the values. */
static void pack_pieces(const Task* task, size_t begin, size_t end) {
  const Group* group = task->args;
  const Attention* job = group->attention;
  for (size_t item = begin; item < end; item++) {
    const size_t input = KEYS + item % 2, piece = item / 2 % job->pieces;
    const size_t index = item / 2 / job->pieces;
    const MatrixStack* stack = &job->node->inputs[input];
    const float* from = input_data(task, input);
    from += matrix_offset(stack, group->first_matrix + index);
    PackedWeights packed = packed_keys(task, job, index);
    size_t first = piece * PIECE, last = min_size(first + PIECE, job->keys);
    if (input == VALUES) {
      packed = packed_values(job, packed, piece);
      from += first * stack->axes[ROWS].stride;
      first = 0, last = job->width;
    }
    WeightsView view = matrix_view(packed.depth, packed.columns, false);
    view.input_stride = (ptrdiff_t)stack->axes[ROWS].stride;
    view.output_stride = (ptrdiff_t)stack->axes[COLUMNS].stride;
    pack_columns(from, &view, first, last, packed);
  }
}

/* The left-hand rows are the weights that softmax gave. */
static void mix_values(const Task* task, const Attention* job, PackedWeights keys, Tile tile,
                       GemmRows rows) {
  Gemm gemm = job->mix;
  float* sums = thread_data(task, job->piece_sums);
  for (size_t piece = 0; piece < job->pieces; piece++) {
    gemm.weights = packed_values(job, keys, piece);
    const GemmRows later = {rows.left + piece * PIECE, rows.left_stride, sums, job->width};
    gemm_multiply(&gemm, NULL, tile, piece == 0 ? rows : later);
    for (size_t row = 0; piece != 0 && row < tile.rows; row++) {
      add_scaled(rows.out + row * rows.out_stride, sums + row * job->width, 1, job->width);
    }
  }
}

/* An item is one tile of queries. */
static void attend(const Task* task, size_t begin, size_t end) {
  const Group* group = task->args;
  const Attention* job = group->attention;
  const MatrixStack *queries = &job->node->inputs[QUERIES], *result = &job->node->result;
  const size_t query_stride = queries->axes[ROWS].stride, out_stride = result->axes[ROWS].stride;
  const Epilogue score_epilogue = epilogue_bind(task, &job->score_epilogue);
  const Epilogue mix_epilogue = epilogue_bind(task, &job->mix_epilogue);
  float* scores = thread_data(task, job->scores);
  Gemm gemm = job->score;
  for (size_t item = begin; item < end; item++) {
    const size_t index = item / job->tiles, row = item % job->tiles * job->tile_rows;
    const size_t matrix = group->first_matrix + index;
    const float* left = input_data(task, QUERIES);
    float* out = output_data(task, 0);
    left += matrix_offset(queries, matrix) + row * query_stride;
    out += matrix_offset(result, matrix) + row * out_stride;
    gemm.weights = packed_keys(task, job, index);
    Tile tile = {matrix * job->queries + row, min_size(job->tile_rows, job->queries - row), 0,
                 job->keys};
    gemm_multiply(&gemm, &score_epilogue, tile, (GemmRows){left, query_stride, scores, job->keys});
    softmax_rows(scores, scores, tile.rows, job->keys);
    tile.columns = job->width;
    mix_values(task, job, gemm.weights, tile, (GemmRows){scores, job->keys, out, out_stride});
    epilogue_run(&mix_epilogue, tile, out, out_stride);
  }
}

uint64_t attention_query_cycles(const Node* scores, const Node* mix) {
  const size_t keys = channels_of(scores->outputs), width = channels_of(mix->outputs);
  const Operand* left = scores->inputs;
  const size_t depth = left->dims[left->rank - (PARAMS(scores, MatmulParams)->transpose_a ? 2 : 1)];
  const size_t ops = scores->expression != NULL ? scores->expression->count : 0;
  return gemm_row_cycles((GemmShape){depth, keys, 1}) +
         gemm_row_cycles((GemmShape){keys, width, 1}) +
         (uint64_t)keys * (SOFTMAX_CYCLES_PER_VALUE + ops);
}

void attention_prepare(StepBuilder* step, const Node* node) {
  /* Keys that outgrow the cache are fetched again for each tile, which then wants more rows. */
  enum { FEWEST_ROWS_OF_LONG_KEYS = 24 };
  const AttentionNode* parts = (const AttentionNode*)node;
  const StackAxis* queries = parts->inputs[QUERIES].axes;
  const size_t keys = channels_of(parts->scores->outputs), width = channels_of(parts->mix->outputs);
  Attention job = {
      .node = parts,
      .queries = queries[ROWS].size,
      .keys = keys,
      .width = width,
      .pieces = divide_up(keys, PIECE),
      .score = gemm_choose(step, (GemmShape){queries[COLUMNS].size, keys, 1}),
      .mix = gemm_choose(step, (GemmShape){min_size(keys, PIECE), width, 1}),
      .score_epilogue = epilogue_prepare(step, parts->scores),
      .mix_epilogue = epilogue_prepare(step, parts->mix),
  };
  job.matrix_floats =
      (size_t)(packed_floats(job.score.weights) + job.pieces * packed_floats(job.mix.weights));
  const size_t matrix_bytes = job.matrix_floats * sizeof(float), cache = step->engine->l2_bytes;
  const size_t query_cycles = (size_t)attention_query_cycles(parts->scores, parts->mix);
  job.tile_rows = matrix_bytes > 2 * cache ? FEWEST_ROWS_OF_LONG_KEYS : job.score.tile_rows;
  job.tile_rows =
      min_size(min_size(job.tile_rows, job.queries), LONGEST_RANGE_CYCLES / query_cycles);
  job.tiles = divide_up(job.queries, job.tile_rows);

  const size_t matrices = node->outputs->size / width / job.queries;
  const size_t most = divide_up(step->engine->threads * cache, matrix_bytes);
  const size_t group_size = divide_up(matrices, divide_up(matrices, most));
  job.packed = step_scratch(step, (uint64_t)group_size * matrix_bytes);
  job.scores = step_thread_scratch(step, job.tile_rows * keys * sizeof(float));
  job.piece_sums = step_thread_scratch(step, job.tile_rows * width * sizeof(float));
  for (Group group = {STEP_KEEP(step, job), 0}; group.first_matrix < matrices;
       group.first_matrix += group_size) {
    const size_t count = min_size(group_size, matrices - group.first_matrix);
    const void* args = STEP_KEEP(step, group);
    step_add(step, pack_pieces, args, count * job.pieces * 2, job.matrix_floats / job.pieces / 2);
    step_add(step, attend, args, count * job.tiles, job.tile_rows * query_cycles);
  }
}
