/* Max pooling of float32 or int32, with or without indices. */
#include "kernels/pooling/max_pool_loops.h"

enum { INDEX_ORIGIN, LAST_WINS, ARGMAX_PARAMS };

static void plain_maxima(const Pool* pool, const PoolRun* run) {
  pool_maxima(pool->context, run);
}

/* Neighbouring windows that overlap share columns. Taking the maxima of the columns first, and
 * then of those, is worth its extra store when it saves a quarter of the loads. */
static bool is_worth_separating(const Window* window) {
  const WindowAxis* width = &window->axes[WIDTH];
  const uint64_t taps = window_tap_count(window), column_taps = taps / width->size;
  return width->dilation == 1 && 4 * (column_taps * width->stride + width->size) <= 3 * taps;
}

typedef struct {
  Maxima job;
  ThreadScratch lines; /* The maxima of a run's columns, then the taps of one column. */
  size_t line_length;
} Separated;

static void separated_maxima(const Pool* pool, const PoolRun* run) {
  const Separated* separated = pool->context;
  Maxima columns_job = separated->job, rows_job = separated->job;
  if (run->pixels == 1 || run->tap_count == 0) {
    pool_maxima(&separated->job, run);
    return;
  }
  const size_t size = pool->window.axes[WIDTH].size;
  int32_t* line = thread_scratch(separated->lines, run->thread);
  uint32_t* taps = (uint32_t*)line + separated->line_length;
  const PoolRun columns = {
      .in = run->in,
      .pixels = 1,
      .channels = (run->pixels - 1) * run->in_step + size * run->channels,
      .tap_count = run->tap_count / size,
      .taps = taps,
  };
  for (size_t tap = 0; tap < columns.tap_count; tap++) taps[tap] = run->taps[tap * size];
  PoolRun rows = *run;
  rows.in = 0;
  rows.tap_count = size;
  rows_job.in = columns_job.out = line;
  pool_maxima(&columns_job, &columns);
  pool_maxima(&rows_job, &rows);
}

static Maxima job_of(const Node* node) {
  const Operand* x = node->inputs;
  return (Maxima){.is_float = x->dtype == TFX_FLOAT32, .in = x->data, .out = node->outputs->data};
}

static Status check_maxima(const Node* node, size_t extra_params) {
  WELL_FORMED(node->inputs->dtype == TFX_FLOAT32 || node->inputs->dtype == TFX_INT32);
  return pool_check(node, node->inputs, node->outputs, extra_params);
}

/* max_pool(x). Parameters: the window. */
Status max_pool_check(const Node* node) {
  return check_maxima(node, 0);
}

Status max_pool_run(const Node* node) {
  Pool pool;
  TRY(pool_begin(&pool, node, node->inputs, node->outputs));
  Separated separated = {.job = job_of(node),
                         .line_length = pool.window.axes[WIDTH].in * pool.channels};
  if (is_worth_separating(&pool.window)) {
    const uint64_t words = (uint64_t)separated.line_length + pool.most_taps;
    separated.lines = thread_scratch_allocate(words * sizeof(int32_t));
    TRY_ALLOC(separated.lines.base);
    pool_walk(&pool, separated_maxima, &separated);
  } else {
    pool_walk(&pool, plain_maxima, &separated.job);
  }
  return TFX_OK;
}

/* max_pool_argmax(x, filter?) gives the maxima and their flat indices, or -1 where nothing wins.
 * A [window..., channels] filter is added to each window first, which makes a dilation.
 * Parameters: the window, the IndexOrigin, and whether ties go to the last cell or the first. */
Status max_pool_argmax_check(const Node* node) {
  TRY(check_maxima(node, ARGMAX_PARAMS));
  const Operand *x = node->inputs, *indices = &node->outputs[1];
  WELL_FORMED(indices->dtype == TFX_INT32 && same_shape(node->outputs, indices));
  const int32_t origin = node->params[window_param_count(x) + INDEX_ORIGIN];
  WELL_FORMED(origin >= IN_IMAGE && origin <= (node->input_count == 2 ? IN_FILTER : IN_BATCH));
  if (node->input_count == 1) return TFX_OK;
  const Window window = window_of(node, x, node->outputs);
  const uint64_t filter_size = (uint64_t)window_tap_count(&window) * x->dims[x->rank - 1];
  WELL_FORMED(node->inputs[1].dtype == x->dtype && node->inputs[1].size == filter_size);
  return TFX_OK;
}

Status max_pool_argmax_run(const Node* node) {
  const int32_t* params = node->params + window_param_count(node->inputs);
  Maxima job = job_of(node);
  job.filter = node->input_count == 2 ? node->inputs[1].data : NULL;
  job.indices = node->outputs[1].data;
  job.origin = params[INDEX_ORIGIN];
  job.last_wins = params[LAST_WINS];
  Pool pool;
  TRY(pool_begin(&pool, node, node->inputs, node->outputs));
  pool_walk(&pool, plain_maxima, &job);
  return TFX_OK;
}
