/* A convolution whose windows already lie in memory as the rows of a matrix. */
#include "kernels/conv/conv.h"
#include "kernels/gemm/tiles.h"

typedef struct {
  Conv conv;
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
  return window_is_pointwise(&conv->window) || is_whole_image(&conv->window);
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
  const BoundConv bound = conv_bind(task, &job->conv);
  const Gemm gemm = gemm_bind(task, &job->gemm);
  const size_t depth = gemm.weights.depth;
  for (TileWalk walk = {.gemm = &gemm, &job->grid, begin, end}; next_tile(&walk);) {
    Tile tile = walk.tile;
    tile.first_row += walk.matrix * job->grid.rows;
    float* out = conv_output_at(&bound, output_pixel(&job->conv.window, tile.first_row));
    gemm_multiply(
        &gemm, &bound.epilogue, tile,
        (GemmRows){bound.in + tile.first_row * depth, depth, out, job->conv.out_strides[WIDTH]});
  }
}

void pointwise_prepare(StepBuilder* step, const void* problem) {
  const Conv* conv = problem;
  Job job = {.conv = *conv,
             .gemm = gemm_prepare_direct(step, conv->filter, &conv->view, 1, &conv->epilogue)};
  job.grid = conv_tile_grid(conv, &job.gemm.unbound);
  add_tile_stage(step, run_tiles, STEP_KEEP(step, job), &job.gemm.unbound, &job.grid);
}
