/* A convolution whose windows already lie in memory as the rows of a matrix. */
#include "kernels/conv/conv.h"
#include "kernels/gemm/tiles.h"

typedef struct {
  Buffer in, out;
  size_t out_stride;
  EpiloguePlan epilogue;
  GemmPlan gemm;
  TileGrid grid;
} Job;

/* As in a model's head, where each image is one row. */
static bool is_whole_image(const Window* window) {
  for (size_t index = 0; index < WINDOW_AXES; index++) {
    const WindowAxis* axis = &window->axes[index];
    if (axis->size != axis->in || axis->dilation != 1 || axis->pad != 0 || axis->out != 1) {
      return false;
    }
  }
  return true;
}

bool pointwise_applies(const void* problem) {
  const Conv* conv = problem;
  return (window_is_pointwise(&conv->window) || is_whole_image(&conv->window)) &&
         conv_output_is_even(conv);
}

uint64_t pointwise_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  const Conv* conv = problem;
  const size_t depth = view_depth(&conv->view);
  return window_output_pixels(&conv->window) *
             gemm_row_cycles((GemmShape){depth, conv->view.outputs, depth}) +
         conv->packing_cycles;
}

static void run_tiles(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const Gemm gemm = gemm_bind(task, &job->gemm);
  const Epilogue epilogue = epilogue_bind(task, &job->epilogue);
  const float* in = buffer_data(task, job->in);
  float* out = buffer_data(task, job->out);
  for (TileWalk walk = {.gemm = &gemm, &job->grid, begin, end}; next_tile(&walk);) {
    const size_t row = walk.tile.first_row, depth = gemm.weights.depth;
    gemm_multiply(
        &gemm, &epilogue, walk.tile,
        (GemmRows){in + row * depth, depth, out + row * job->out_stride, job->out_stride});
  }
}

void pointwise_prepare(StepBuilder* step, const void* problem) {
  const Conv* conv = problem;
  Job job = {.in = conv->in,
             .out = conv->out,
             .out_stride = conv->out_strides[WIDTH],
             .epilogue = conv->epilogue,
             .gemm = gemm_prepare_direct(step, conv->filter, &conv->view, 1, &conv->epilogue)};
  job.grid = tile_grid(&job.gemm.unbound, 1, window_output_pixels(&conv->window));
  add_tile_stage(step, run_tiles, STEP_KEEP(step, job), &job.gemm.unbound, &job.grid);
}
