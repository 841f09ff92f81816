/* Max pooling of float32 or int32, with or without indices. */
#include <math.h>

#include "kernels/pooling/max_pool_loops.h"
#include "kernels/pooling/xnnpack.h"

static Maxima job_of(const Task* task) {
  const bool is_float = task->node->inputs->dtype == TFX_FLOAT32;
  return (Maxima){.is_float = is_float, .in = input_data(task, 0), .out = output_data(task, 0)};
}

static void direct_maxima(const Task* task, const PoolRun* run) {
  const Maxima job = job_of(task);
  pool_maxima(&job, run);
}

typedef struct {
  Pool pool;
  ThreadBuffer pointers;
} Indirect;

static void xnnpack_maxima(const Task* task, const PoolRun* pixels) {
  if (pixels->tap_count == 0) {
    direct_maxima(task, pixels);
    return;
  }
  const PoolRun run = merged_run(*pixels);
  const float* in = (const float*)input_data(task, 0) + run.in;
  float* out = (float*)output_data(task, 0) + run.out;
  const float** pointers = thread_data(task, ((const Indirect*)task->args)->pointers);
  for (size_t tap = 0; tap < run.tap_count; tap++) pointers[tap] = in + run.taps[tap];
  const union xnn_f32_minmax_params params = {.scalar = {-INFINITY, INFINITY}};
  for (size_t pixel = 0; pixel < run.pixels; pixel++, out += run.channels) {
    xnn_f32_maxpool_minmax_ukernel_9p8x__wasmsimd_x86_c4(1, run.tap_count, run.channels, pointers,
                                                         pixel * run.in_step * sizeof(float), out,
                                                         0, 0, &params);
  }
}

static uint64_t xnnpack_cycles(const void* pool, const Engine* engine) {
  (void)engine;
  return pool_cycles(pool, XNNPACK_PIXEL_CYCLES, (float)pool_most_taps(pool) + 3);
}

static void prepare_xnnpack(StepBuilder* step, const void* pool) {
  const uint64_t pointers = (uint64_t)pool_most_taps(pool) + SPARE_TAP_POINTERS;
  Indirect job = {*(const Pool*)pool, step_thread_scratch(step, pointers * sizeof(float*))};
  pool_add_walk(step, &job.pool, sizeof job, xnnpack_maxima);
}

static uint64_t direct_cycles(const void* pool, const Engine* engine) {
  (void)engine;
  return pool_cycles(pool, 0, 0.8f * (float)pool_most_taps(pool) + 1);
}

static void prepare_direct(StepBuilder* step, const void* problem) {
  Pool pool = *(const Pool*)problem;
  pool_add_walk(step, &pool, sizeof pool, direct_maxima);
}

static const Path paths[] = {
    /* XNNPACK's microkernel, which is for float32 alone. */
    {"xnnpack_max_pool", NULL, xnnpack_cycles, prepare_xnnpack},
    /* To keep a NaN from winning, XNNPACK needs a second instruction for each tap, and it reads
     * nine taps even of a smaller window. This loop is 1.2 times as fast at 3x3 and above, and 2.5
     * times at 2x2, so it wins unless a switch says otherwise. It also takes int32. */
    {"direct_max_pool", NULL, direct_cycles, prepare_direct},
};

static Status check_maxima(const Node* node, size_t extra_params) {
  WELL_FORMED(node->inputs->dtype == TFX_FLOAT32 || node->inputs->dtype == TFX_INT32);
  return pool_check(node, node->inputs, node->outputs, extra_params);
}

/* max_pool(x). Parameters: the window. */
Status max_pool_check(const Node* node) {
  return check_maxima(node, 0);
}

void max_pool_prepare(StepBuilder* step, const Node* node) {
  const Pool pool = pool_of(node, node->inputs, node->outputs);
  const size_t first = node->inputs->dtype == TFX_FLOAT32 ? 0 : 1;
  take_path(step, paths + first, COUNT(paths) - first, &pool);
}

/* max_pool_argmax(x, filter?) gives the maxima and their flat indices, or -1 where nothing wins.
 * A [window..., channels] filter is added to each window first, which makes a dilation. */
Status max_pool_argmax_check(const Node* node) {
  TRY(check_maxima(node, PARAM_WORDS(MaxPoolArgmaxParams)));
  const Operand *x = node->inputs, *indices = &node->outputs[1];
  WELL_FORMED(indices->dtype == TFX_INT32 && same_shape(node->outputs, indices));
  const int32_t origin = argmax_params(node)->origin;
  WELL_FORMED(origin >= INDEX_ORIGIN_IMAGE &&
              origin <= (node->input_count == 2 ? INDEX_ORIGIN_FILTER : INDEX_ORIGIN_BATCH));
  if (node->input_count == 1) return TFX_OK;
  const Window window = window_of(node, x, node->outputs);
  const uint64_t filter_size = (uint64_t)window_tap_count(&window) * x->dims[x->rank - 1];
  WELL_FORMED(node->inputs[1].dtype == x->dtype && node->inputs[1].size == filter_size);
  return TFX_OK;
}

static void indexed_maxima(const Task* task, const PoolRun* run) {
  const MaxPoolArgmaxParams* params = argmax_params(task->node);
  Maxima job = job_of(task);
  job.filter = task->node->input_count == 2 ? input_data(task, 1) : NULL;
  job.indices = output_data(task, 1);
  job.origin = params->origin;
  pool_maxima(&job, run);
}

void max_pool_argmax_prepare(StepBuilder* step, const Node* node) {
  Pool pool = pool_of(node, node->inputs, node->outputs);
  pool_add_walk(step, &pool, sizeof pool, indexed_maxima);
}
