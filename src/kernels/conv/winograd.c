/* Winograd's convolution: a 4x4 tile of outputs takes 36 products of channels where a 3x3 filter
 * would take 144, and 64 where a 5x5 one would take 400. Those products are GEMMs. */
#include "kernels/conv/winograd.h"
#include "kernels/gemm/accumulate.h"

#include <string.h>

#include "base/memory.h"

enum {
  /* Fewer tiles would not pay for reading weights that are several times larger. */
  FEWEST_TILES = 12,
  /* Tiles that go through the three steps together. */
  SHORTEST_BLOCK = 6,
  SHORT_BLOCK = 12,
  LONG_BLOCK = 60,
  /* Each block reads all the weights. Above this, that costs more than a block that leaves the
     cache. */
  LARGE_WEIGHTS = 1 << 20,
  /* Below this, the products of a short block take little longer than their calls. */
  SMALL_WEIGHTS = 40 << 10,
  /* Enough for all threads to share double blocks evenly. */
  MANY_TILES = 480,
  /* Tiles of a block that all threads share. */
  SHARED_BLOCK = 120,
  /* With more, one panel of the filter would take too long to transform. */
  MOST_INPUTS = 4096,
};

typedef struct {
  Conv conv;
  Transforms transforms;
  TransformLoops loops;
  GemmPlan gemm;       /* Of the first point. Each has a packed matrix. */
  size_t across, down; /* Tiles in an image. */
  size_t tiles, block;
  size_t in_row, in_matrix, out_row, out_matrix; /* Strides of the transformed data. */
  Buffer zeros, non_finite;
  ThreadBuffer filter_panel, spread, sums;
} Job;

/* Some tiles, and their transformed inputs and products. */
typedef struct {
  size_t first, count;
  float *spread, *sums;
} Block;

/* A block that is too dear for one item. Each of its three steps is a stage. */
typedef struct {
  const Job* job;
  size_t first, count;
  Buffer spread, sums;
} SharedBlock;

static size_t tiles_along(const Conv* conv, size_t axis) {
  return divide_up(conv->window.axes[axis].out, TILE_SIDE);
}

bool winograd_applies(const void* problem) {
  const Conv* conv = problem;
  const WindowAxis* width = &conv->window.axes[WIDTH];
  return winograd_fits_height(conv) && width->size == conv->window.axes[HEIGHT].size &&
         width->stride == 1 && width->dilation == 1;
}

static GemmShape point_shape(const Conv* conv) {
  return (GemmShape){conv->view.inputs, conv->view.outputs, conv->view.inputs};
}

uint64_t winograd_cycles(const void* problem, const Engine* engine) {
  /* Measured, for each point of a tile. */
  enum { CYCLES_PER_TRANSFORMED_VECTOR = 3, FIXED_CYCLES = 5 };
  (void)engine;
  const Conv* conv = problem;
  const GemmShape shape = point_shape(conv);
  const uint64_t side = conv->view.taps[WIDTH] + TILE_SIDE - 1, points = side * side;
  const size_t tiles = conv->window.batch * tiles_along(conv, HEIGHT) * tiles_along(conv, WIDTH);
  if (tiles < FEWEST_TILES || shape.depth > MOST_INPUTS) return NEVER_QUICKEST;
  const uint64_t vectors = divide_up(shape.depth, LANES) + divide_up(shape.columns, LANES);
  const uint64_t transforms = CYCLES_PER_TRANSFORMED_VECTOR * vectors + FIXED_CYCLES;
  return winograd_cost(conv, points * shape.depth * shape.columns,
                       tiles * points * (gemm_row_cycles(shape) + transforms));
}

/* Up to four columns of one row of a filter. Missing ones are zero. */
ALWAYS_INLINE v128_t load_columns(const float* from, ptrdiff_t stride, size_t count) {
  if (stride == 1) return simd_keep_first(wasm_v128_load(from), count);
  float lanes[LANES] = {0};
  for (size_t i = 0; i < min_size(count, LANES); i++) lanes[i] = from[(ptrdiff_t)i * stride];
  return wasm_v128_load(lanes);
}

/* Transforms NR columns of the filter at a time, and packs them for every point. */
static void pack_filter(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const WeightsView* view = &job->conv.view;
  const float* data = buffer_data(task, job->conv.filter->buffer);
  const PackedWeights packed = gemm_bind(task, &job->gemm).weights;
  const size_t tap_count = window_tap_count(&job->conv.window);
  const WeightsView panel = matrix_view(view->inputs, NR, false);
  const size_t floats = view->inputs * NR, stride = sums_stride(floats);
  float* transformed = thread_data(task, job->filter_panel);
  ptrdiff_t tap_offsets[LARGEST_FILTER * LARGEST_FILTER];
  for (size_t tap = 0; tap < tap_count; tap++) tap_offsets[tap] = view_tap_offset(view, tap);

  for (size_t first = begin * NR; first < end * NR; first += NR) {
    const size_t columns = min_size(NR, view->outputs - first);
    for (size_t at = 0; at < floats; at += LANES) {
      if (at % NR >= columns) continue;
      const float* weights = data + (ptrdiff_t)(at / NR) * view->input_stride +
                             (ptrdiff_t)(first + at % NR) * view->output_stride;
      v128_t taps[LARGEST_FILTER * LARGEST_FILTER];
      for (size_t tap = 0; tap < tap_count; tap++) {
        taps[tap] =
            load_columns(weights + tap_offsets[tap], view->output_stride, columns - at % NR);
      }
      transform_filter(&job->transforms, taps, transformed + at, stride);
    }
    for (size_t point = 0; point < job->transforms.points * job->transforms.points; point++) {
      PackedWeights part = nth_matrix(packed, point);
      part.values = panel_at(part, first);
      pack_columns(transformed + point * stride, &panel, 0, columns, part);
    }
  }
}

static Pixel corner_of(const Job* job, size_t tile) {
  const size_t row = tile / job->across;
  return (Pixel){
      row / job->down,
      {0, (int32_t)(row % job->down) * TILE_SIDE, (int32_t)(tile % job->across) * TILE_SIDE}};
}

/* Points at each pixel of a tile's patch of the input, four at a time, or at zeros for padding. */
static void point_at_patch(const Job* job, const float* in, const float* padding, Pixel corner,
                           const float** pixels) {
  const WindowAxis* height = &job->conv.window.axes[HEIGHT];
  const WindowAxis* width = &job->conv.window.axes[WIDTH];
  const size_t channels = job->conv.view.inputs;
  const size_t side = job->transforms.points;
  /* Positions before the input wrap to large ones. */
  const size_t top = window_origin(height, corner.at[HEIGHT]);
  const size_t left = window_origin(width, corner.at[WIDTH]);
  const v128_t zeros = wasm_u32x4_splat((uintptr_t)padding);
  const v128_t pixel_bytes = wasm_u32x4_splat(channels * sizeof(float));
  for (size_t j = 0; j < side; j += LANES) {
    const size_t first = min_size(j, side - LANES);
    const v128_t x = wasm_i32x4_add(wasm_u32x4_splat(left + first), wasm_i32x4_const(0, 1, 2, 3));
    const v128_t inside = wasm_u32x4_lt(x, wasm_u32x4_splat(width->in));
    const v128_t offsets = wasm_i32x4_mul(x, pixel_bytes);
    for (size_t i = 0, y = top; i < side; i++, y++) {
      v128_t row = zeros;
      if (y < (size_t)height->in) {
        const float* start = in + (corner.image * height->in + y) * width->in * channels;
        row =
            simd_select(inside, wasm_i32x4_add(wasm_u32x4_splat((uintptr_t)start), offsets), zeros);
      }
      wasm_v128_store(&pixels[i * side + first], row);
    }
  }
}

/* Collects `count` tiles that lie side by side. Returns whether all were finite. */
static bool collect_tiles(const Job* job, const BoundConv* bound, Pixel corner, size_t count,
                          const float* from) {
  const WindowAxis* axes = job->conv.window.axes;
  const TileOutput output = tile_output_of(bound);
  const size_t rows = min_size(TILE_SIDE, axes[HEIGHT].out - corner.at[HEIGHT]);
  const size_t columns = min_size(count * TILE_SIDE, axes[WIDTH].out - corner.at[WIDTH]);
  float* out = conv_output_at(bound, corner);
  bool finite = true;
  for (size_t x = 0; x < columns; x += TILE_SIDE, from += job->out_row) {
    finite &= job->loops.output(&job->transforms, from, job->out_matrix, &output, rows, columns - x,
                                out + x * output.pixel_stride);
  }
  run_program_on_patch(bound, corner, rows, columns);
  return finite;
}

/* The three steps. The first and the last take some tiles of a block, and the second some points.
 */

static void spread_tiles(const Task* task, const Job* job, Block block, size_t begin, size_t end) {
  const float *in = buffer_data(task, job->conv.in), *zeros = buffer_data(task, job->zeros);
  for (size_t i = begin; i < end; i++) {
    const float* pixels[MOST_POINTS * MOST_POINTS];
    point_at_patch(job, in, zeros, corner_of(job, block.first + i), pixels);
    job->loops.input(&job->transforms, pixels, job->conv.view.inputs,
                     block.spread + i * job->in_row, job->in_matrix);
  }
}

static void multiply_points(const Task* task, const Job* job, Block block, size_t begin,
                            size_t end) {
  Gemm gemm = gemm_bind(task, &job->gemm);
  const PackedWeights packed = gemm.weights;
  for (size_t point = begin; point < end; point++) {
    float* sums = block.sums + point * job->out_matrix;
    /* The GEMM leaves the rest of a partial last vector as it is, and it has to be finite. */
    for (size_t row = 1; job->out_row != packed.columns && row <= block.count; row++) {
      wasm_v128_store(sums + row * job->out_row - LANES, wasm_f32x4_splat(0));
    }
    gemm.weights = nth_matrix(packed, point);
    gemm_multiply(
        &gemm, NULL, (Tile){0, block.count, 0, packed.columns},
        (GemmRows){block.spread + point * job->in_matrix, job->in_row, sums, job->out_row});
  }
}

static void collect_block(const Task* task, const Job* job, Block block, size_t begin, size_t end) {
  const BoundConv bound = conv_bind(task, &job->conv);
  volatile Flag* non_finite = buffer_data(task, job->non_finite);
  for (size_t run = 0; begin < end; begin += run) {
    const size_t tile = block.first + begin;
    run = min_size(end - begin, job->across - tile % job->across);
    const float* from = block.sums + begin * job->out_row;
    if (!collect_tiles(job, &bound, corner_of(job, tile), run, from)) *non_finite = true;
  }
}

static size_t point_count(const Job* job) {
  return job->transforms.points * job->transforms.points;
}

static void run_blocks(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const volatile Flag* non_finite = buffer_data(task, job->non_finite);
  for (size_t index = begin; index < end && !*non_finite; index++) {
    const size_t first = index * job->block;
    const Block block = {first, min_size(job->block, job->tiles - first),
                         thread_data(task, job->spread), thread_data(task, job->sums)};
    spread_tiles(task, job, block, 0, block.count);
    multiply_points(task, job, block, 0, point_count(job));
    collect_block(task, job, block, 0, block.count);
  }
}

#define SHARED_STAGE(step)                                                                \
  static void shared_##step(const Task* task, size_t begin, size_t end) {                 \
    const SharedBlock* shared = task->args;                                               \
    const Block block = {shared->first, shared->count, buffer_data(task, shared->spread), \
                         buffer_data(task, shared->sums)};                                \
    step(task, shared->job, block, begin, end);                                           \
  }

SHARED_STAGE(spread_tiles)
SHARED_STAGE(multiply_points)
SHARED_STAGE(collect_block)

static void add_shared_blocks(StepBuilder* step, const Job* job) {
  const GemmShape shape = point_shape(&job->conv);
  const uint64_t points = point_count(job);
  SharedBlock shared = {.job = job,
                        .spread = step_scratch(step, points * job->in_matrix * sizeof(float)),
                        .sums = step_scratch(step, points * job->out_matrix * sizeof(float))};
  for (; shared.first < job->tiles; shared.first += shared.count) {
    shared.count = min_size(job->block, job->tiles - shared.first);
    const SharedBlock* kept = STEP_KEEP(step, shared);
    step_add(step, shared_spread_tiles, kept, shared.count, points * shape.depth);
    step_add(step, shared_multiply_points, kept, (size_t)points,
             shared.count * gemm_row_cycles(shape));
    step_add(step, shared_collect_block, kept, shared.count, points * shape.columns);
  }
}

/* Where blocks are long or few, they are equal, and as many as the threads can share evenly. */
static size_t block_tiles(size_t tiles, uint64_t weights, size_t threads) {
  if (weights <= SMALL_WEIGHTS && tiles > MANY_TILES) return 2 * SHORT_BLOCK;
  if (weights <= LARGE_WEIGHTS && tiles >= 2 * SHORT_BLOCK) return SHORT_BLOCK;
  const size_t blocks = round_up(divide_up(tiles, LONG_BLOCK), threads);
  return max_size(divide_up(tiles, blocks), SHORTEST_BLOCK);
}

void winograd_prepare(StepBuilder* step, const void* problem) {
  const Conv* conv = problem;
  const GemmShape shape = point_shape(conv);
  Job job = {
      .conv = *conv,
      .gemm = {.unbound = gemm_choose(step, shape)},
      .across = tiles_along(conv, WIDTH),
      .down = tiles_along(conv, HEIGHT),
      .in_row = round_up(shape.depth, TRANSFORMED_LANES),
      .out_row = round_up(shape.columns, LANES),
      .zeros = step_zeros(step, (uint64_t)shape.depth * sizeof(float)),
      .non_finite = step_zeros(step, sizeof(Flag)),
  };
  job.tiles = conv->window.batch * job.across * job.down;
  transforms_init(&job.transforms, conv->view.taps[WIDTH]);
  job.loops = choose_transform_loops(step, &job.transforms, false);
  const uint64_t points = (uint64_t)job.transforms.points * job.transforms.points;
  const uint64_t weights = points * packed_floats(job.gemm.unbound.weights);
  job.block = block_tiles(job.tiles, weights, step->engine->threads);
  const uint64_t block_cycles = points * job.block * gemm_row_cycles(shape);
  const bool is_shared = take_option(step, "shared_blocks", block_cycles > LONGEST_RANGE_CYCLES);
  if (is_shared) job.block = divide_up(job.tiles, divide_up(job.tiles, SHARED_BLOCK));
  job.in_matrix = sums_stride(job.block * job.in_row);
  job.out_matrix = sums_stride(job.block * job.out_row);
  job.filter_panel =
      step_thread_scratch(step, points * sums_stride(shape.depth * NR) * sizeof(float));
  if (!is_shared) {
    job.spread = step_thread_scratch(step, points * job.in_matrix * sizeof(float));
    job.sums = step_thread_scratch(step, points * job.out_matrix * sizeof(float));
  }

  const PackingFormat format = {PACKED_WINOGRAD, job.gemm.unbound.weights.nr, 1, conv->view};
  job.gemm.packed =
      step_begin_packing(step, conv->filter, &format, sizeof format, weights * sizeof(float));
  const Job* kept = STEP_KEEP(step, job);
  step_add(step, pack_filter, kept, divide_up(shape.columns, NR), points * shape.depth * 2 * NR);
  step_end_packing(step);
  if (!is_shared) {
    step_add(step, run_blocks, kept, divide_up(job.tiles, job.block), block_cycles);
  } else if (kept != NULL) {
    add_shared_blocks(step, kept);
  }
  winograd_fallback_prepare(step, conv, job.non_finite);
}
