/* Pools whose single window is too long for a read to pause in time, such as one over a whole large
 * image. Each round takes some of a window's cells, and needs no list of them. */
#include <math.h>

#include "kernels/pooling/pool.h"
#include "kernels/scalars.h"
#include "kernels/window_cells.h"

enum { BLOCK_CHANNELS = 256, CYCLES_PER_CELL = 20, CYCLES_PER_VALUE = 3 };

/* An output so far. */
typedef struct {
  double value;
  int32_t index; /* Of a maximum, in the whole input, or -1. */
} Partial;

typedef struct {
  Pool pool;
  Buffer partials;
} HugeWindows;

static void write_result(const Task* task, const Cells* cells, size_t at, Partial result) {
  const Pool* pool = task->args;
  const Node* node = task->node;
  void* out = buffer_data(task, pool->out);
  if (node->op == OP_avg_pool) result.value /= max_size(cells->count, node->inputs->rank == 5);
  if (node->inputs->dtype == TFX_FLOAT32) {
    ((float*)out)[at] = (float)result.value;
  } else {
    ((int32_t*)out)[at] = result.index < 0 ? 0 : (int32_t)result.value;
  }
  if (node->op != OP_max_pool_argmax) return;
  if (result.index >= 0 && argmax_params(node)->origin == INDEX_ORIGIN_IMAGE) {
    result.index %= node->inputs->size / pool->window.batch;
  }
  ((int32_t*)output_data(task, 1))[at] = result.index;
}

/* An item is a block of one output pixel's channels. The first of equal maxima wins, a NaN never.
 */
static void pool_blocks(const Task* task, size_t begin, size_t end) {
  const HugeWindows* job = task->args;
  const Pool* pool = &job->pool;
  const bool adds = task->node->op == OP_avg_pool;
  const Operand x = {.dtype = task->node->inputs->dtype, .data = buffer_data(task, pool->in)};
  const size_t channels = pool->channels, blocks = divide_up(channels, BLOCK_CHANNELS);
  for (size_t item = begin; item < end; item++) {
    const size_t channel = item % blocks * BLOCK_CHANNELS, out = item / blocks * channels + channel;
    const size_t width = min_size(BLOCK_CHANNELS, channels - channel);
    const Cells cells = cells_of(&pool->window, item / blocks);
    const Interval part = round_part(task, cells.count);
    Partial* partials = (Partial*)buffer_data(task, job->partials) + out;
    for (size_t i = 0; task->round == 0 && i < width; i++) {
      partials[i] = (Partial){adds ? 0 : -INFINITY, -1};
    }
    for (size_t cell = part.begin; cell < part.end; cell++) {
      const size_t in = cell_at(&pool->window, &cells, cell).pixel * channels + channel;
      for (size_t i = 0; i < width; i++) {
        const double value = real_at(&x, in + i);
        if (adds) {
          partials[i].value += value;
        } else if (partials[i].index < 0 ? !isnan(value) : value > partials[i].value) {
          partials[i] = (Partial){value, (int32_t)(in + i)};
        }
      }
    }
    for (size_t i = 0; is_last_round(task) && i < width; i++) {
      write_result(task, &cells, out + i, partials[i]);
    }
  }
}

void pool_add_huge_windows(StepBuilder* step, const Pool* pool) {
  const uint64_t pixels = window_output_pixels(&pool->window);
  const HugeWindows job = {*pool, step_scratch(step, pixels * pool->channels * sizeof(Partial))};
  const uint64_t cell_cycles =
      CYCLES_PER_CELL + CYCLES_PER_VALUE * min_size(pool->channels, BLOCK_CHANNELS);
  step_add_rounds(step, pool_blocks, STEP_KEEP(step, job),
                  pixels * divide_up(pool->channels, BLOCK_CHANNELS),
                  pool_most_taps(pool) * cell_cycles);
}
