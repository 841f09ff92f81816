/* moments: the means and the variances down the columns of x, which is read only once.
 *
 * Both follow from the sums of the distances from a value of the column, and of their squares.
 * Such sums cancel, so float32 adds up only a few rows, from the first of them. The rest is
 * float64. */
#include <string.h>

#include "ir/fused.h"
#include "kernels/elementwise/doubles.h"
#include "kernels/reductions/reduce.h"
#include "kernels/scalars.h"

/* A slab is read as four parts side by side, each in order, so that the processor fetches them
 * ahead. A chunk has some rows of each part. */
enum { PARTS = 4, PART_ROWS = 8, CHUNK_ROWS = PARTS * PART_ROWS };

enum { STRIP_COLUMNS = 1024, SLAB_VALUES = 1 << 17, FEWEST_SLAB_ROWS = 128 };

/* Of four columns, from their origins. */
typedef struct {
  Doubles distances, squares;
} __attribute__((packed, aligned(sizeof(v128_t)))) Sums;

/* An item is a strip of columns in a slab of rows. */
typedef struct {
  AxisView view;
  size_t slab_rows, slabs, vectors;
  Buffer sums; /* [outer, slabs, vectors] */
} Job;

/* A column's first value, unless that would spoil the sums of the others. */
ALWAYS_INLINE Doubles origins_of(const float* first_row) {
  const v128_t x = wasm_v128_load(first_row);
  return WIDENED(wasm_v128_and(x, wasm_f32x4_lt(wasm_f32x4_abs(x), SPLAT(INFINITY))));
}

/* For the rows after the last chunk, and for a chunk whose float32 sums are not finite. */
__attribute__((noinline)) static void add_wide(const float* x, size_t rows, size_t stride,
                                               const float* first_row, Sums* sums) {
  NO_UNROLL
  for (; rows > 0; rows--, x += stride) {
    const Doubles distances = WIDENED(wasm_v128_load(x)) - origins_of(first_row);
    sums->distances += distances;
    sums->squares += distances * distances;
  }
}

/* Of four columns in a chunk, from its first row. */
typedef struct {
  v128_t start, distances, squares;
} NearSums;

/* Adds one row of each part, which lie `gap` apart. */
ALWAYS_INLINE void add_rows(const float* x, size_t gap, NearSums* near, const NearSums* end) {
  NO_UNROLL
  for (; near != end; near++, x += LANES) {
    const v128_t start = near->start;
    v128_t distances = near->distances, squares = near->squares;
    UNROLL
    for (size_t part = 0; part < PARTS; part++) {
      const v128_t distance = wasm_f32x4_sub(wasm_v128_load(x + part * gap), start);
      distances = wasm_f32x4_add(distances, distance);
      squares = simd_madd(distance, distance, squares);
    }
    near->distances = distances;
    near->squares = squares;
  }
}

static void add_chunk(const float* x, size_t stride, size_t gap, size_t columns,
                      const float* first_row, Sums* sums) {
  const size_t vectors = divide_up(columns, LANES);
  NearSums all[STRIP_COLUMNS / LANES];
  NO_UNROLL
  for (size_t i = 0; i < vectors; i++) {
    all[i] = (NearSums){wasm_v128_load(x + i * LANES), ZEROS, ZEROS};
  }
  NO_UNROLL
  for (size_t row = 0; row < PART_ROWS; row++) add_rows(x + row * stride, gap, all, all + vectors);
  NO_UNROLL
  for (size_t at = 0; at < columns; at += LANES, sums++) {
    const NearSums* near = &all[at / LANES];
    const v128_t squares = simd_keep_first(near->squares, columns - at);
    if (wasm_i32x4_all_true(wasm_f32x4_lt(squares, SPLAT(INFINITY)))) {
      const Doubles shift = WIDENED(near->start) - origins_of(first_row + at);
      const Doubles from_start = WIDENED(near->distances);
      const Doubles from_origin = from_start + shift * (double)CHUNK_ROWS;
      sums->distances += from_origin;
      sums->squares += WIDENED(squares) + shift * (from_start + from_origin);
    } else {
      NO_UNROLL
      for (size_t part = 0; part < PARTS; part++) {
        add_wide(x + at + part * gap, PART_ROWS, stride, first_row + at, sums);
      }
    }
  }
}

static void add_slabs(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const size_t length = job->view.length, inner = job->view.inner;
  const size_t strips = divide_up(inner, STRIP_COLUMNS);
  for (size_t item = begin; item < end; item++) {
    const size_t slab = item / strips, column = item % strips * STRIP_COLUMNS;
    const size_t columns = min_size(STRIP_COLUMNS, inner - column);
    const size_t first = slab % job->slabs * job->slab_rows;
    const size_t stop = min_size(first + job->slab_rows, length);
    const float* top =
        (const float*)input_data(task, 0) + slab / job->slabs * length * inner + column;
    Sums* sums = (Sums*)buffer_data(task, job->sums) + slab * job->vectors + column / LANES;
    memset(sums, 0, divide_up(columns, LANES) * sizeof *sums);
    const size_t part_rows = (stop - first) / CHUNK_ROWS * PART_ROWS;
    for (size_t row = first; row < first + part_rows; row += PART_ROWS) {
      add_chunk(top + row * inner, inner, part_rows * inner, columns, top, sums);
    }
    const size_t row = first + PARTS * part_rows;
    for (size_t at = 0; row < stop && at < columns; at += LANES) {
      add_wide(top + row * inner + at, stop - row, inner, top + at, sums + at / LANES);
    }
  }
}

/* An item is four columns. */
static void join_slabs(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const size_t length = job->view.length, inner = job->view.inner;
  for (size_t item = begin; item < end; item++) {
    const size_t outer = item / job->vectors, vector = item % job->vectors, column = vector * LANES;
    const Sums* sums =
        (const Sums*)buffer_data(task, job->sums) + outer * job->slabs * job->vectors;
    Sums total = {0};
    COMPACT_LOOP
    for (size_t slab = 0; slab < job->slabs; slab++) {
      total.distances += sums[slab * job->vectors + vector].distances;
      total.squares += sums[slab * job->vectors + vector].squares;
    }
    const float* top = (const float*)input_data(task, 0) + outer * length * inner + column;
    const Doubles shift = total.distances / (double)length;
    const v128_t variances = narrowed(total.squares / (double)length - shift * shift);
    const v128_t results[] = {narrowed(origins_of(top) + shift), wasm_f32x4_pmax(variances, ZEROS)};
    for (size_t i = 0; i < COUNT(results); i++) {
      simd_store_some((float*)output_data(task, i) + outer * inner + column, results[i],
                      inner - column);
    }
  }
}

void moments_prepare(StepBuilder* step, const Node* node) {
  const MomentsParams* params = PARAMS(node, MomentsParams);
  const size_t length = params->length, inner = params->inner;
  const size_t outer = node->outputs->size / inner, strip = min_size(inner, STRIP_COLUMNS);
  Job job = {.view = {outer, length, inner},
             .slab_rows = round_up(max_size(SLAB_VALUES / strip, FEWEST_SLAB_ROWS), CHUNK_ROWS),
             .vectors = divide_up(inner, LANES)};
  job.slabs = divide_up(length, job.slab_rows);
  job.sums = step_scratch(step, (uint64_t)outer * job.slabs * job.vectors * sizeof(Sums));
  const Job* kept = STEP_KEEP(step, job);
  step_add(step, add_slabs, kept, outer * job.slabs * divide_up(inner, STRIP_COLUMNS),
           min_size(job.slab_rows, length) * strip / 2);
  step_add(step, join_slabs, kept, outer * job.vectors, 30 + 4 * job.slabs);
}
