/* strided_matmul: a few queries times their keys, or their weights times the values. Either way a
 * right-hand matrix is a long list of short vectors, one for each key, which is read just once. */
#include <string.h>

#include "base/memory.h"
#include "kernels/add_scaled.h"
#include "kernels/attention/attention.h"
#include "kernels/gemm/accumulate.h"
#include "kernels/gemm/gemm.h"

enum {
  SHORTEST_VECTOR = 16,
  LONGEST_VECTOR = 512,
  MOST_ROWS = 64,
  MOST_KEYS = 1 << 20,
  TILE = 3, /* Dot products are made for this many rows and this many keys. */
  PIECE_KEYS = 240,
  /* A cache holds the vectors of all heads for one key together, so this many matrices take turns,
   * after as many keys as a small level 2 cache holds. */
  MATRICES_IN_TURN = 16,
  TURN_KB = 128,
  KEY_MULTIPLE = 24,
  STREAMS = 8
};

typedef struct {
  const StridedMatmulNode* node;
  bool scores; /* Whether a key is a column, and not a term. */
  size_t rows; /* For each right-hand matrix. */
  size_t matrices, keys, key_stride, vector_length;
  TileSize tiles;
  Buffer sums; /* Where keys are terms: all rows for each piece of them in turn. */
  EpiloguePlan epilogue;
} Job;

static Job job_for(const StridedMatmulNode* product) {
  const StackAxis* axes = product->right.axes;
  const Operand* out = product->node.outputs;
  const bool scores = axes[COLUMNS].stride != 1;
  const StackAxis keys = axes[scores ? COLUMNS : ROWS];
  const size_t rows = product->sharers * out->dims[out->rank - 2];
  return (Job){.node = product,
               .scores = scores,
               .rows = rows,
               .matrices = out->size / channels_of(out) / rows,
               .keys = keys.size,
               .key_stride = keys.stride,
               .vector_length = axes[scores ? ROWS : COLUMNS].size};
}

bool strided_matmul_applies(const StridedMatmulNode* product) {
  const Job job = job_for(product);
  return product->right.axes[job.scores ? ROWS : COLUMNS].stride == 1 && job.rows <= MOST_ROWS &&
         job.keys <= MOST_KEYS && job.vector_length % NR == 0 &&
         job.vector_length >= SHORTEST_VECTOR && job.vector_length <= LONGEST_VECTOR;
}

/* Some keys of one matrix, with its first left-hand row and its first row of results. */
typedef struct {
  const float *left, *right;
  float* out;
  size_t keys;
} Turn;

/* Past the last row or the last key, a tile takes that one again. */
ALWAYS_INLINE void score_rows(const Job* job, Turn turn, size_t height, size_t rows) {
  const size_t length = job->vector_length;
  NO_UNROLL
  for (size_t first = 0; first < turn.keys; first += TILE) {
    const size_t count = min_size(TILE, turn.keys - first);
    const float *left[TILE], *right[TILE];
    UNROLL
    for (size_t i = 0; i < TILE; i++) {
      left[i] = turn.left + min_size(i, rows - 1) * length;
      right[i] = turn.right + (first + min_size(i, count - 1)) * job->key_stride;
    }
    v128_t sums[TILE][LANES] = {0};
    const float* end = right[0] + length;
    NO_UNROLL
    do {
      v128_t keys[TILE];
      UNROLL
      for (size_t i = 0; i < TILE; right[i] = in_register(right[i] + LANES), i++) {
        keys[i] = wasm_v128_load(right[i]);
      }
      UNROLL
      for (size_t row = 0; row < height; left[row] = in_register(left[row] + LANES), row++) {
        const v128_t query = wasm_v128_load(left[row]);
        UNROLL
        for (size_t i = 0; i < TILE; i++) {
          sums[row][i] = in_order(simd_madd(query, keys[i], sums[row][i]));
        }
      }
    } while (right[0] != end);
    UNROLL
    for (size_t row = 0; row < height; row++) {
      simd_store_some(turn.out + min_size(row, rows - 1) * job->keys + first,
                      simd_sum_each(sums[row]), count);
    }
  }
}

static void score(const Job* job, Turn turn) {
  for (size_t row = 0; row < job->rows; row += TILE) {
    if (job->rows - row == 1) {
      score_rows(job, turn, 1, 1);
    } else {
      score_rows(job, turn, TILE, job->rows - row);
    }
    turn.left += TILE * job->vector_length;
    turn.out += TILE * job->keys;
  }
}

static void mix(const Job* job, Turn turn) {
  accumulate((Accumulation){.left = turn.left,
                            .weights = turn.right,
                            .sums = turn.out,
                            .rows = job->rows,
                            .terms = turn.keys,
                            .columns = job->vector_length,
                            .left_stride = stride_of(job->keys),
                            .sums_stride = stride_of(job->vector_length),
                            .term_stride = stride_of(job->key_stride),
                            .panel_stride = stride_of(NR)},
             job->tiles);
}

/* The loops above jump from key to key, which no processor foresees. So the lines of a turn are
 * first touched in their order, in several streams, which memory delivers faster than one. */
static void prefetch(const Job* job, const float* const* right, size_t matrices, size_t key,
                     size_t keys) {
  const size_t apart = keys / STREAMS * job->key_stride, length = job->vector_length;
  for (size_t at = key * job->key_stride, end = at + apart; at < end; at += job->key_stride) {
    for (size_t i = 0; i < matrices; i++) {
      NO_UNROLL
      for (const float *line = right[i] + at, *last = line + length; line < last;
           line += CACHE_LINE / sizeof *line) {
        UNROLL
        for (size_t stream = 0; stream < STREAMS; stream++) {
          (void)*(const volatile char*)(line + stream * apart);
        }
      }
    }
  }
}

static void multiply_piece(const Task* task, size_t piece, size_t first_matrix, size_t matrices) {
  const Job* job = task->args;
  const size_t length = job->vector_length, first_row = first_matrix * job->rows;
  const size_t first = piece * PIECE_KEYS, end = min_size(first + PIECE_KEYS, job->keys);
  const float *left = input_data(task, 0), *right[MATRICES_IN_TURN];
  for (size_t i = 0; i < matrices; i++) {
    right[i] = input_data(task, 1);
    right[i] += matrix_offset(&job->node->right, (first_matrix + i) * job->node->sharers);
  }
  float *out = output_data(task, 0), *sums = buffer_data(task, job->sums);
  if (!job->scores) {
    sums += piece * task->node->outputs->size;
    memset(sums + first_row * length, 0, matrices * job->rows * length * sizeof *sums);
  }
  const size_t turn_keys =
      round_up(TURN_KB * 1024 / sizeof(float) / (matrices * length), KEY_MULTIPLE);
  for (size_t key = first; key < end; key += turn_keys) {
    const size_t keys = min_size(turn_keys, end - key);
    prefetch(job, right, matrices, key, keys);
    for (size_t i = 0, row = first_row; i < matrices; i++, row += job->rows) {
      const float* vectors = right[i] + key * job->key_stride;
      const size_t for_keys = row * job->keys + key;
      if (job->scores) {
        score(job, (Turn){left + row * length, vectors, out + for_keys, keys});
      } else {
        mix(job, (Turn){left + for_keys, vectors, sums + row * length, keys});
      }
    }
  }
  if (!job->scores) return;
  const Epilogue epilogue = epilogue_bind(task, &job->epilogue);
  epilogue_run(&epilogue, (Tile){first_row, matrices * job->rows, first, end - first},
               out + first_row * job->keys, job->keys);
}

/* An item is one piece of the keys of one matrix. */
static void multiply_pieces(const Task* task, size_t begin, size_t end) {
  const size_t matrices = ((const Job*)task->args)->matrices;
  for (size_t count = 0; begin < end; begin += count) {
    count = min_size(min_size(end - begin, matrices - begin % matrices), MATRICES_IN_TURN);
    multiply_piece(task, begin / matrices, begin % matrices, count);
  }
}

/* An item is a row. The pieces depend on the shape alone, and so does the result. */
static void add_pieces(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const size_t length = job->vector_length, count = (end - begin) * length;
  const float* sums = (const float*)buffer_data(task, job->sums) + begin * length;
  float* out = (float*)output_data(task, 0) + begin * length;
  memcpy(out, sums, count * sizeof *out);
  for (size_t key = PIECE_KEYS; key < job->keys; key += PIECE_KEYS) {
    sums += task->node->outputs->size;
    add_scaled(out, sums, 1, count);
  }
  const Epilogue epilogue = epilogue_bind(task, &job->epilogue);
  epilogue_run(&epilogue, (Tile){begin, end - begin, 0, length}, out, length);
}

void strided_matmul_prepare(StepBuilder* step, const Node* node) {
  Job job = job_for((const StridedMatmulNode*)node);
  const size_t pieces = divide_up(job.keys, PIECE_KEYS), vectors = job.vector_length / LANES;
  job.epilogue = epilogue_prepare(step, node);
  if (!job.scores) {
    job.tiles = choose_accumulation_tiles(step);
    job.sums = step_scratch(step, (uint64_t)pieces * operand_bytes(node->outputs));
  }
  const Job* kept = STEP_KEEP(step, job);
  step_add_coarse(step, multiply_pieces, kept, pieces * job.matrices,
                  (uint64_t)min_size(job.keys, PIECE_KEYS) * (job.rows + 1) * vectors);
  if (!job.scores) step_add(step, add_pieces, kept, job.matrices * job.rows, pieces * vectors);
}
