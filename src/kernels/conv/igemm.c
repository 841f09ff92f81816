/* Convolution as an indirect GEMM, whose left-hand rows are read through pointers into the input.
 */
#include "kernels/conv/conv.h"
#include "kernels/gemm/tiles.h"

typedef struct {
  Conv conv;
  GemmPlan gemm;
  TileGrid grid;
  size_t run_taps, runs, group;
  /* Where each axis's windows lie wholly inside the input. Neighbours there share one table of
   * pointers, which is for a window at the input's first pixel. */
  TapRange inner[WINDOW_AXES];
  Buffer shared_table, zeros;
  ThreadBuffer tables, copies; /* For the other groups of a tile. */
} Job;

/* The addresses of a run, and where its next pointers and copies go. */
typedef struct {
  const float *in, *zeros;
  const float **shared_table, **table;
  float* copies;
} Cursor;

/* The run that starts at pixel `x` of a row of the input. One that crosses the border is copied. */
static const float* run_at(const Job* job, const float* row, int32_t x, Cursor* cursor) {
  const size_t channels = job->conv.view.inputs;
  const int32_t begin = x < 0 ? -x : 0;
  const int32_t beyond = job->conv.window.axes[WIDTH].in - x;
  const int32_t end = beyond < (int32_t)job->run_taps ? beyond : (int32_t)job->run_taps;
  if (row == NULL || begin >= end) return cursor->zeros;
  const float* from = row + (x + begin) * channels;
  if (end - begin == (int32_t)job->run_taps) return from;
  const size_t length = job->run_taps * channels;
  float* copy = cursor->copies;
  for (size_t i = 0; i < length; i += LANES) wasm_v128_store(copy + i, wasm_f32x4_splat(0));
  for (size_t i = 0, count = (end - begin) * channels; i < count; i += LANES) {
    simd_store_some(copy + begin * channels + i, wasm_v128_load(from + i), count - i);
  }
  cursor->copies += round_up(length, LANES);
  return copy;
}

/* Fills `count` lanes of a table, for neighbouring windows, the first of which starts at `origin`.
 */
static void point_at_windows(const Job* job, size_t image, const int32_t origin[WINDOW_AXES],
                             size_t count, const float** lanes, Cursor* cursor) {
  const Conv* conv = &job->conv;
  const WindowAxis* depth = &conv->window.axes[DEPTH];
  const WindowAxis* height = &conv->window.axes[HEIGHT];
  const WindowAxis* width = &conv->window.axes[WIDTH];
  for (int32_t kz = 0; kz < depth->size; kz++) {
    const int32_t z = origin[DEPTH] + kz * depth->dilation;
    for (int32_t ky = 0; ky < height->size; ky++) {
      const int32_t y = origin[HEIGHT] + ky * height->dilation;
      const bool inside = z >= 0 && z < depth->in && y >= 0 && y < height->in;
      const size_t index = (image * depth->in + z) * height->in + y;
      const float* row = inside ? cursor->in + index * width->in * conv->view.inputs : NULL;
      for (int32_t kx = 0; kx < width->size; kx += (int32_t)job->run_taps, lanes += job->group) {
        const int32_t x = origin[WIDTH] + kx * width->dilation;
        for (int32_t i = 0; i < (int32_t)count; i++)
          lanes[i] = run_at(job, row, x + i * width->stride, cursor);
      }
    }
  }
}

/* Moves along a row, at most to its end, which is the start of the next. */
static void advance(const Window* window, Pixel* pixel, size_t count) {
  pixel->at[WIDTH] += (int32_t)count;
  for (size_t axis = WINDOW_AXES; axis-- > 0 && pixel->at[axis] == window->axes[axis].out;) {
    pixel->at[axis] = 0;
    if (axis != 0) {
      pixel->at[axis - 1]++;
    } else {
      pixel->image++;
    }
  }
}

static RowGroup border_group(const Job* job, Pixel* pixel, size_t rows, Cursor* cursor) {
  const Window* window = &job->conv.window;
  const float** table = cursor->table;
  cursor->table += job->group * job->runs;
  for (size_t i = 0; rows < job->group && i < job->group * job->runs; i++) table[i] = cursor->zeros;
  for (size_t done = 0; done < rows;) {
    const size_t count = min_size(rows - done, window->axes[WIDTH].out - pixel->at[WIDTH]);
    int32_t origin[WINDOW_AXES];
    for (size_t i = 0; i < WINDOW_AXES; i++)
      origin[i] = window_origin(&window->axes[i], pixel->at[i]);
    point_at_windows(job, pixel->image, origin, count, table + done, cursor);
    advance(window, pixel, count);
    done += count;
  }
  return (RowGroup){table, 0, cursor->zeros};
}

/* Returns the group of `rows` pixels that starts at `pixel`, and moves that past them. */
static RowGroup next_group(const Job* job, Pixel* pixel, size_t rows, Cursor* cursor) {
  const Window* window = &job->conv.window;
  size_t first_input = pixel->image;
  UNROLL
  for (size_t i = 0; i < WINDOW_AXES; i++) {
    const int32_t reach = i == WIDTH ? (int32_t)job->group : 1;
    if (pixel->at[i] < job->inner[i].begin || pixel->at[i] > job->inner[i].end - reach) {
      return border_group(job, pixel, rows, cursor);
    }
    first_input = first_input * window->axes[i].in + window_origin(&window->axes[i], pixel->at[i]);
  }
  advance(window, pixel, rows);
  return (RowGroup){cursor->shared_table, first_input * job->conv.view.inputs * sizeof(float),
                    NULL};
}

static Cursor cursor_of(const Task* task, const Job* job) {
  return (Cursor){buffer_data(task, job->conv.in), buffer_data(task, job->zeros),
                  (const float**)buffer_data(task, job->shared_table),
                  (const float**)thread_data(task, job->tables), thread_data(task, job->copies)};
}

static void fill_shared_table(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Job* job = task->args;
  Cursor cursor = cursor_of(task, job);
  point_at_windows(job, 0, (int32_t[WINDOW_AXES]){0}, job->group, cursor.shared_table, &cursor);
}

static void run_tiles(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const BoundConv bound = conv_bind(task, &job->conv);
  const Gemm gemm = gemm_bind(task, &job->gemm);
  for (TileWalk walk = {.gemm = &gemm, &job->grid, begin, end}; next_tile(&walk);) {
    Tile tile = walk.tile;
    tile.first_row += walk.matrix * job->grid.rows;
    Pixel pixel = output_pixel(&job->conv.window, tile.first_row);
    float* out = conv_output_at(&bound, pixel);
    Cursor cursor = cursor_of(task, job);
    RowGroup groups[MOST_TILE_ROWS];
    for (size_t row = 0, index = 0; row < tile.rows; row += job->group) {
      groups[index++] = next_group(job, &pixel, min_size(job->group, tile.rows - row), &cursor);
    }
    gemm_multiply_indirect(&gemm, &bound.epilogue, tile,
                           (IndirectRows){groups, job->runs, out, job->conv.out_strides[WIDTH]});
  }
}

/* A pointer covers a whole row of the window where that makes the microkernel's inner loop much
 * longer, or where few windows cross the border. */
static size_t taps_in_a_run(const Conv* conv) {
  enum { FEW_CHANNELS = 32, FEW_BORDER_PIXELS = 8 };
  const WindowAxis* width = &conv->window.axes[WIDTH];
  const bool pays =
      conv->view.inputs < FEW_CHANNELS || width->out / FEW_BORDER_PIXELS >= width->size;
  return width->dilation == 1 && pays ? max_size(width->size, 1) : 1;
}

uint64_t igemm_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  const Conv* conv = problem;
  const WeightsView* view = &conv->view;
  const GemmShape shape = {view_depth(view), view->outputs, view->taps[WIDTH] * view->inputs};
  /* A pixel's pointers take about a cycle. */
  return window_output_pixels(&conv->window) * (gemm_row_cycles(shape) + 1) + conv->packing_cycles;
}

static void prepare_tables(StepBuilder* step, Job* job, size_t run) {
  const Window* window = &job->conv.window;
  const size_t rows = min_size(job->gemm.unbound.tile_rows, job->grid.rows);
  const uint64_t group_bytes = (uint64_t)job->group * job->runs * sizeof(float*);
  const bool copies = job->run_taps > 1 && axis_is_padded(&window->axes[WIDTH]);
  const uint64_t copied = copies ? (uint64_t)rows * job->runs * round_up(run, LANES) : 0;
  job->zeros = step_zeros(step, (uint64_t)run * sizeof(float));
  job->tables = step_thread_scratch(step, divide_up(rows, job->group) * group_bytes);
  job->copies = step_thread_scratch(step, copied * sizeof(float));
  for (size_t i = 0; i < WINDOW_AXES; i++) job->inner[i] = inner_positions(&window->axes[i]);
  if (job->inner[WIDTH].end - job->inner[WIDTH].begin >= (int32_t)job->group) {
    job->shared_table = step_scratch(step, group_bytes);
  }
}

void igemm_prepare(StepBuilder* step, const void* problem) {
  const Conv* conv = problem;
  Job job = {.conv = *conv, .run_taps = taps_in_a_run(conv)};
  job.runs = window_tap_count(&conv->window) / job.run_taps;
  const size_t run = job.run_taps * conv->view.inputs;
  job.gemm = gemm_prepare(step, conv->filter, &conv->view, 1, run);
  const Gemm* gemm = &job.gemm.unbound;
  job.group = gemm_group_rows(gemm);
  job.grid = conv_tile_grid(conv, gemm);
  prepare_tables(step, &job, run);
  const Job* kept = STEP_KEEP(step, job);
  if (job.shared_table.slot != NO_SLOT) step_add_serial(step, fill_shared_table, kept, job.runs);
  add_tile_stage(step, run_tiles, kept, gemm, &job.grid);
}
