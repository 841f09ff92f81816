/* Each round adds some of the terms of every sum, in float64. */
#include "kernels/conv/huge_filter.h"

#include "kernels/gemm/epilogue.h"
#include "kernels/paths.h"
#include "kernels/window_cells.h"

enum {
  MOST_PIXELS = 16,
  LEAST_TAPS = 1 << 16,
  LEAST_DEPTH = 1 << 21,
  BLOCK_CHANNELS = 64,
  CYCLES_PER_TERM = 20,
};

typedef struct {
  Window window;
  size_t inputs, outputs;
  size_t tap_terms;  /* How many input channels go into one sum. */
  size_t multiplier; /* How many outputs in a row begin at the same input channel. */
  Buffer sums;
  EpiloguePlan epilogue;
} Job;

static void add_terms(const Task* task, Tile tile, double* sums) {
  const Job* job = task->args;
  const Cells cells = cells_of(&job->window, tile.first_row);
  const Interval terms = round_part(task, cells.count * job->tap_terms);
  const float *x = input_data(task, 0), *filter = input_data(task, 1);
  Cell cell = {0, 0};
  for (size_t term = terms.begin; term < terms.end; term++) {
    const size_t input = term % job->tap_terms;
    if (term == terms.begin || input == 0)
      cell = cell_at(&job->window, &cells, term / job->tap_terms);
    const float* values = x + cell.pixel * job->inputs + input;
    const float* weights = filter + (cell.tap * job->tap_terms + input) * job->outputs;
    for (size_t at = tile.first_column; at < tile.first_column + tile.columns; at++) {
      sums[at] += (double)values[at / job->multiplier] * weights[at];
    }
  }
}

/* An item is a block of one output pixel's channels. */
static void run_blocks(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const size_t blocks = divide_up(job->outputs, BLOCK_CHANNELS);
  for (size_t item = begin; item < end; item++) {
    const size_t pixel = item / blocks, first = item % blocks * BLOCK_CHANNELS;
    const Tile tile = {pixel, 1, first, min_size(BLOCK_CHANNELS, job->outputs - first)};
    double* sums = (double*)buffer_data(task, job->sums) + pixel * job->outputs;
    add_terms(task, tile, sums);
    if (!is_last_round(task)) continue;
    float* out = (float*)output_data(task, 0) + pixel * job->outputs;
    for (size_t at = first; at < first + tile.columns; at++) out[at] = (float)sums[at];
    const Epilogue epilogue = epilogue_bind(task, &job->epilogue);
    epilogue_run(&epilogue, tile, out, job->outputs);
  }
}

bool huge_filter_prepare(StepBuilder* step, const Node* node) {
  const Operand *x = node->inputs, *out = node->outputs;
  Job job = {window_of(node, x, out), channels_of(x), channels_of(out), .tap_terms = 1};
  if (node->op == OP_conv) job.tap_terms = job.inputs;
  job.multiplier = channels_of(&node->inputs[1]);
  const size_t pixels = window_output_pixels(&job.window), taps = window_tap_count(&job.window);
  const uint64_t depth = (uint64_t)taps * job.tap_terms;
  if (pixels > MOST_PIXELS) return false;
  if (!take_option(step, "huge_filter", taps >= LEAST_TAPS || depth >= LEAST_DEPTH)) return false;
  job.sums = step_zeros(step, (uint64_t)out->size * sizeof(double));
  job.epilogue = epilogue_prepare(step, node);
  step_add_rounds(step, run_blocks, STEP_KEEP(step, job),
                  pixels * divide_up(job.outputs, BLOCK_CHANNELS),
                  depth * (CYCLES_PER_TERM + 4 * min_size(job.outputs, BLOCK_CHANNELS)));
  return true;
}
