/* A matmul of many terms. Each piece of the weights is packed as it is needed, so nothing is kept.
 *
 * An item adds one slab of the depth to the totals of a tile. Where tiles are few, the slabs are
 * dealt to several sets of totals, so that threads can share them. All of that depends on the shape
 * alone, and so does the result. */
#include <string.h>

#include "kernels/gemm/matmul.h"
#include "kernels/gemm/tiles.h"
#include "kernels/paths.h"

enum {
  PIECE = 256,
  FEWEST_COLUMNS = 2 * COLUMN_GRAIN,
  MOST_COLUMNS = 256,
  FEWEST_ITEMS = 64,
};

typedef struct {
  Matmul matmul;
  Gemm gemm; /* Of one piece. */
  size_t tile_rows, tile_columns, down, across;
  size_t slab_terms, slabs, sets;
  Buffer totals; /* The sets of each tile in turn. With one slab there are none. */
  ThreadBuffer own_totals, sums, packed, transposed;
} Job;

/* A stage, which adds a slab to each set. */
typedef struct {
  Job job;
  size_t first_slab;
} Round;

bool long_sums_applies(const void* problem) {
  const Matmul* matmul = problem;
  return is_float_matmul(matmul) && matmul->depth != 0;
}

/* It packs for each tile, and adds in float64. */
uint64_t long_sums_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  const Matmul* matmul = problem;
  return packed_applies(matmul) ? NEVER_QUICKEST : microkernel_cycles(matmul) * 7 / 4;
}

/* Leaves the piece's sums in `rows.out`. */
static void multiply_piece(const Task* task, const float* right, Tile tile, size_t terms,
                           GemmRows rows) {
  const Job* job = task->args;
  const Matmul* matmul = &job->matmul;
  WeightsView view = matrix_view(matmul->depth, matmul->columns, matmul->transpose_b);
  Gemm gemm = job->gemm;
  gemm.weights.values = thread_data(task, job->packed);
  gemm.weights.depth = view.inputs = terms;
  gemm.weights.columns = view.outputs = tile.columns;
  pack_columns(right, &view, 0, tile.columns, gemm.weights);
  gemm_multiply(&gemm, NULL, (Tile){0, tile.rows, 0, tile.columns}, rows);
}

/* The last two pieces share what is left, in whole vectors where the depth allows. Then each suits
 * the microkernel that the whole depth does. */
static size_t piece_terms(size_t left) {
  return left <= PIECE ? left : left >= 2 * PIECE ? PIECE : round_up(left / 2, LANES);
}

/* Tiles are counted through all matrices. */
static Tile nth_tile(const Job* job, size_t index) {
  const size_t row = index / job->across % job->down * job->tile_rows;
  const size_t column = index % job->across * job->tile_columns;
  return (Tile){row, min_size(job->tile_rows, job->matmul.rows - row), column,
                min_size(job->tile_columns, job->matmul.columns - column)};
}

static void add_slab(const Task* task, size_t index, size_t slab, double* totals) {
  const Job* job = task->args;
  const Matmul* matmul = &job->matmul;
  const Tile tile = nth_tile(job, index);
  const size_t matrix = index / job->across / job->down, size = tile.rows * tile.columns;
  const WeightsView view = matrix_view(matmul->depth, matmul->columns, matmul->transpose_b);
  const float* right = right_matrix(task, matmul, matrix);
  const size_t end = min_size((slab + 1) * job->slab_terms, matmul->depth);
  if (slab < job->sets) memset(totals, 0, size * sizeof *totals);
  GemmRows rows = {.out = thread_data(task, job->sums), .out_stride = tile.columns};
  for (size_t first = slab * job->slab_terms, terms = 0; first < end; first += terms) {
    terms = piece_terms(end - first);
    point_at_left_rows(matmul, left_matrix(task, matmul, matrix), tile, first, terms,
                       thread_data(task, job->transposed), &rows);
    const size_t corner = first * view.input_stride + tile.first_column * view.output_stride;
    multiply_piece(task, right + corner, tile, terms, rows);
    for (size_t i = 0; i < size; i++) totals[i] += rows.out[i];
  }
}

static size_t set_size(const Job* job) {
  return job->tile_rows * job->tile_columns;
}

static void store_tile(const Task* task, size_t index, const double* totals) {
  const Job* job = task->args;
  const Matmul* matmul = &job->matmul;
  Tile tile = nth_tile(job, index);
  tile.first_row += index / job->across / job->down * matmul->rows;
  float* out = (float*)output_data(task, 0) + tile.first_row * matmul->columns;
  for (size_t i = 0; i < tile.rows * tile.columns; i++) {
    double total = 0;
    for (size_t set = 0; set < job->sets; set++) total += totals[set * set_size(job) + i];
    out[i / tile.columns * matmul->columns + tile.first_column + i % tile.columns] = (float)total;
  }
  const Epilogue epilogue = epilogue_bind(task, &matmul->epilogue);
  epilogue_run(&epilogue, tile, out, matmul->columns);
}

/* An item is one set of one tile. */
static void run_round(const Task* task, size_t begin, size_t end) {
  const Round* round = task->args;
  const Job* job = &round->job;
  double* totals = buffer_data(task, job->totals);
  for (size_t item = begin; item < end; item++) {
    const size_t slab = round->first_slab + item % job->sets;
    if (slab < job->slabs) add_slab(task, item / job->sets, slab, totals + item * set_size(job));
  }
}

static void finish_tiles(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  for (size_t index = begin; index < end; index++) {
    double* totals = thread_data(task, job->own_totals);
    if (job->slabs == 1) {
      add_slab(task, index, 0, totals);
    } else {
      totals = (double*)buffer_data(task, job->totals) + index * job->sets * set_size(job);
    }
    store_tile(task, index, totals);
  }
}

/* Packing a term and transposing it take about a cycle for each value. */
static uint64_t piece_cycles(const Job* job, size_t columns) {
  return job->tile_rows * gemm_row_cycles((GemmShape){PIECE, columns, 1}) +
         (uint64_t)PIECE * (round_up(columns, NR) + job->tile_rows);
}

static void cut_into_items(Job* job) {
  const Matmul* matmul = &job->matmul;
  const size_t pieces = divide_up(matmul->depth, PIECE);
  job->down = divide_up(matmul->rows, LONG_TILE_ROWS);
  job->tile_rows = divide_up(matmul->rows, job->down);
  size_t columns = MOST_COLUMNS;
  while (columns > FEWEST_COLUMNS && pieces * piece_cycles(job, columns) > LONGEST_RANGE_CYCLES) {
    columns -= COLUMN_GRAIN;
  }
  job->tile_columns = min_size(columns, matmul->columns);
  job->across = divide_up(matmul->columns, job->tile_columns);
  const size_t most = (size_t)(LONGEST_RANGE_CYCLES / piece_cycles(job, job->tile_columns));
  job->slab_terms = divide_up(pieces, divide_up(pieces, most)) * PIECE;
  job->slabs = divide_up(matmul->depth, job->slab_terms);
  job->sets =
      min_size(job->slabs, divide_up(FEWEST_ITEMS, matmul->matrices * job->down * job->across));
}

void long_sums_prepare(StepBuilder* step, const void* problem) {
  const Matmul* matmul = problem;
  Job job = {.matmul = *matmul};
  cut_into_items(&job);
  const size_t tiles = matmul->matrices * job.down * job.across, size = set_size(&job);
  const size_t terms = min_size(PIECE, matmul->depth);
  job.own_totals = step_thread_scratch(step, size * sizeof(double));
  job.sums = step_thread_scratch(step, size * sizeof(float));
  job.transposed =
      step_thread_scratch(step, matmul->transpose_a ? job.tile_rows * terms * sizeof(float) : 0);
  job.gemm = gemm_choose(step, (GemmShape){terms, job.tile_columns, matmul->depth});
  job.packed = step_thread_scratch(step, packed_floats(job.gemm.weights) * sizeof(float));
  const uint64_t slab_cycles = job.slab_terms / PIECE * piece_cycles(&job, job.tile_columns);
  if (job.slabs == 1) {
    step_add(step, finish_tiles, STEP_KEEP(step, job), tiles, slab_cycles);
    return;
  }
  job.totals = step_scratch(step, (uint64_t)tiles * job.sets * size * sizeof(double));
  for (Round round = {job, 0}; round.first_slab < job.slabs; round.first_slab += job.sets) {
    step_add(step, run_round, STEP_KEEP(step, round), tiles * job.sets, slab_cycles);
  }
  step_add(step, finish_tiles, STEP_KEEP(step, job), tiles, (uint64_t)size * (job.sets + 1));
}
