/* Winograd's convolution down the rows only: four output rows take 6 products where a filter of
 * height 3 would take 12, and 8 where one of height 5 would take 20. Whole rows are transformed as
 * flat arrays, so it suits any width, stride across and number of channels. */
#include <string.h>

#include "kernels/conv/winograd.h"

enum {
  FEWEST_COLUMNS = 12,
  /* Output pixels of a row that go through the three steps together. */
  LONGEST_STRIP = 96,
};

typedef struct {
  Conv conv; /* Its per-channel values are repeated for a whole strip. */
  Transforms transforms;
  TransformLoops loops;
  GemmPlan gemm;                /* Of the first point. Each has a packed matrix. */
  size_t strip;                 /* In pixels. */
  size_t strips, bands;         /* Across an image, and down it. */
  size_t in_length, out_length; /* Of a strip, in floats. */
  Buffer zeros, non_finite;
  ThreadBuffer matrix, spread, sums;
} Job;

/* A row of the filter is one run of the input. Zero weights may round it up to whole vectors, as
 * a NaN that they spread is noticed. */
static GemmShape point_shape(const Conv* conv) {
  const size_t run = conv->view.taps[WIDTH] * conv->view.inputs, whole = round_up(run, LANES);
  const GemmShape padded = {whole, conv->view.outputs, whole};
  return prefers_narrow(padded) ? padded : (GemmShape){run, conv->view.outputs, run};
}

bool winograd_rows_applies(const void* problem) {
  const Conv* conv = problem;
  const WindowAxis* width = &conv->window.axes[WIDTH];
  return winograd_fits_height(conv) && width->dilation == 1 && width->stride <= width->size;
}

/* For four pixels, one above the other. */
static uint64_t column_cycles(const Conv* conv) {
  enum { CYCLES_PER_TRANSFORMED_VECTOR = 2 };
  const uint64_t floats =
      (uint64_t)conv->window.axes[WIDTH].stride * conv->view.inputs + conv->view.outputs;
  const uint64_t transforms = floats * CYCLES_PER_TRANSFORMED_VECTOR / LANES + 1;
  return (conv->view.taps[HEIGHT] + TILE_SIDE - 1) *
         (gemm_row_cycles(point_shape(conv)) + transforms);
}

uint64_t winograd_rows_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  const Conv* conv = problem;
  const size_t width = conv->window.axes[WIDTH].out;
  if (width < FEWEST_COLUMNS) return NEVER_QUICKEST;
  const GemmShape shape = point_shape(conv);
  const uint64_t points = conv->view.taps[HEIGHT] + TILE_SIDE - 1;
  const uint64_t bands = conv->window.batch * divide_up(conv->window.axes[HEIGHT].out, TILE_SIDE);
  return winograd_cost(conv, points * shape.depth * shape.columns,
                       bands * width * column_cycles(conv));
}

static void pack_points(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const WeightsView* view = &job->conv.view;
  const PackedWeights packed = gemm_bind(task, &job->gemm).weights;
  const WeightsView plain = matrix_view(packed.depth, packed.columns, false);
  const float* filter = buffer_data(task, job->conv.filter->buffer);
  float* matrix = thread_data(task, job->matrix);
  for (size_t point = begin; point < end; point++) {
    memset(matrix, 0, packed.depth * packed.columns * sizeof(float));
    for (size_t tap = 0; tap < window_tap_count(&job->conv.window); tap++) {
      const float factor = job->transforms.filter[point][tap / view->taps[WIDTH]];
      const float* from = filter + view_tap_offset(view, tap);
      float* to = matrix + tap % view->taps[WIDTH] * view->inputs * view->outputs;
      for (ptrdiff_t input = 0; input < (ptrdiff_t)view->inputs; input++) {
        for (ptrdiff_t output = 0; output < (ptrdiff_t)view->outputs; output++) {
          *to++ += factor * from[input * view->input_stride + output * view->output_stride];
        }
      }
    }
    pack_columns(matrix, &plain, 0, packed.columns, nth_matrix(packed, point));
  }
}

static void spread_strip(const Task* task, Pixel corner, size_t columns, float* to) {
  const Job* job = task->args;
  const float *in = buffer_data(task, job->conv.in), *zeros = buffer_data(task, job->zeros);
  const WindowAxis* height = &job->conv.window.axes[HEIGHT];
  const WindowAxis* width = &job->conv.window.axes[WIDTH];
  const size_t channels = job->conv.view.inputs;
  const WindowAxis span = {width->in,     1, ((int32_t)columns - 1) * width->stride + width->size,
                           width->stride, 1, width->pad};
  const TapRange inside = window_taps(&span, corner.at[WIDTH]);
  const size_t x = window_origin(width, corner.at[WIDTH]) + inside.begin;
  const size_t begin = inside.begin * channels;
  const size_t end = inside.end * channels;
  const float* rows[MOST_POINTS];
  for (size_t i = 0; i < job->transforms.points; i++) {
    /* Positions before the input wrap to large ones. */
    const size_t y = (size_t)window_origin(height, corner.at[HEIGHT]) + i;
    const size_t pixel = (corner.image * height->in + y) * width->in + x;
    rows[i] = y < (size_t)height->in && begin < end ? in + pixel * channels : zeros;
  }
  job->loops.input(&job->transforms, rows, end - begin, to + begin, job->in_length);
  for (size_t point = 0; point < job->transforms.points; point++, to += job->in_length) {
    if (begin != 0) memset(to, 0, begin * sizeof(float));
    memset(to + end, 0, (span.size * channels - end + LANES) * sizeof(float));
  }
}

static bool collect_strip(const Job* job, const BoundConv* bound, Pixel corner, size_t columns,
                          const float* from) {
  const size_t rows = min_size(TILE_SIDE, job->conv.window.axes[HEIGHT].out - corner.at[HEIGHT]);
  TileOutput output = tile_output_of(bound);
  /* Pixels with no gaps between them are one long pixel. */
  const bool dense = output.pixel_stride == output.channels;
  if (dense) output.channels *= columns;
  const bool finite = job->loops.output(&job->transforms, from, job->out_length, &output, rows,
                                        dense ? 1 : columns, conv_output_at(bound, corner));
  run_program_on_patch(bound, corner, rows, columns);
  return finite;
}

static void run_strips(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const BoundConv bound = conv_bind(task, &job->conv);
  const WindowAxis* width = &job->conv.window.axes[WIDTH];
  Gemm gemm = gemm_bind(task, &job->gemm);
  const PackedWeights packed = gemm.weights;
  float *spread = thread_data(task, job->spread), *sums = thread_data(task, job->sums);
  volatile Flag* non_finite = buffer_data(task, job->non_finite);
  for (size_t strip = begin; strip < end && !*non_finite; strip++) {
    const size_t band = strip / job->strips;
    const Pixel corner = {
        band / job->bands,
        {0, (int32_t)(band % job->bands) * TILE_SIDE, (int32_t)(strip % job->strips * job->strip)}};
    const size_t columns = min_size(job->strip, width->out - corner.at[WIDTH]);
    spread_strip(task, corner, columns, spread);
    for (size_t point = 0; point < job->transforms.points; point++) {
      float* row = sums + point * job->out_length;
      gemm.weights = nth_matrix(packed, point);
      gemm_multiply(&gemm, NULL, (Tile){0, columns, 0, packed.columns},
                    (GemmRows){spread + point * job->in_length,
                               width->stride * job->conv.view.inputs, row, packed.columns});
      /* The rest of a partial last vector has to be finite. */
      wasm_v128_store(row + columns * packed.columns, wasm_f32x4_splat(0));
    }
    if (!collect_strip(job, &bound, corner, columns, sums)) *non_finite = true;
  }
}

void winograd_rows_prepare(StepBuilder* step, const void* problem) {
  const Conv* conv = problem;
  const WindowAxis* width = &conv->window.axes[WIDTH];
  const GemmShape shape = point_shape(conv);
  const size_t affordable = max_size((size_t)(LONGEST_RANGE_CYCLES / column_cycles(conv)), 1);
  const size_t columns = min_size(min_size(LONGEST_STRIP, affordable), width->out);
  const uint64_t in_floats = ((uint64_t)columns * width->stride + width->size) * conv->view.inputs;
  /* Whole pairs of vectors, so that few loads cross a cache line. */
  const uint64_t in_length = (in_floats / TRANSFORMED_LANES + 2) * TRANSFORMED_LANES;
  const uint64_t out_length = (uint64_t)columns * shape.columns + TRANSFORMED_LANES;
  Job job = {
      .conv = *conv,
      .gemm = {.unbound = gemm_choose(step, shape)},
      .strip = columns,
      .strips = divide_up(width->out, columns),
      .bands = divide_up(conv->window.axes[HEIGHT].out, TILE_SIDE),
      .in_length = (size_t)in_length,
      .out_length = (size_t)out_length,
      .zeros = step_zeros(step, in_length * sizeof(float)),
      .non_finite = step_zeros(step, sizeof(Flag)),
  };
  epilogue_repeat(step, &job.conv.epilogue, columns);
  transforms_init(&job.transforms, conv->view.taps[HEIGHT]);
  job.loops = choose_transform_loops(step, &job.transforms, true);
  const size_t points = job.transforms.points;
  const uint64_t matrix_bytes = packed_floats(job.gemm.unbound.weights) * sizeof(float);
  job.matrix = step_thread_scratch(step, matrix_bytes);
  job.spread = step_thread_scratch(step, points * in_length * sizeof(float));
  job.sums = step_thread_scratch(step, points * out_length * sizeof(float));

  const PackingFormat format = {PACKED_WINOGRAD_ROWS, job.gemm.unbound.weights.nr, 1, conv->view};
  job.gemm.packed =
      step_begin_packing(step, conv->filter, &format, sizeof format, points * matrix_bytes);
  const Job* kept = STEP_KEEP(step, job);
  step_add(step, pack_points, kept, points, matrix_bytes);
  step_end_packing(step);
  step_add(step, run_strips, kept, conv->window.batch * job.bands * job.strips,
           columns * column_cycles(conv));
  winograd_fallback_prepare(step, conv, job.non_finite);
}
