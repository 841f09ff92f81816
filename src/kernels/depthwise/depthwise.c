/* depthwise: x [batch, height, width, in], filter [height, width, in, multiplier].
 *
 * Input rows may pass through a small ring, which can pad them and space their pixels out. In a
 * fused block, a 1x1 convolution before this one writes into the ring, and one after it reads a
 * band of finished rows, so that the wide tensors between them never reach memory.
 *
 * An item is one row of output. Rows that would take too long are cut into strips, each of which is
 * computed as a narrow image of its own. */
#include <string.h>

#include "base/memory.h"
#include "kernels/conv/conv.h"
#include "kernels/conv/huge_filter.h"
#include "kernels/depthwise/pixels.h"
#include "kernels/finite.h"
#include "kernels/gemm/tiles.h"
#include "kernels/kernels.h"
#include "kernels/layout/copy_plane.h"

/* A band has at least this many pixels, so that the GEMM after it wastes few rows. */
enum { BAND_PIXELS = 48 };

typedef struct {
  GemmPlan gemm;
  EpiloguePlan epilogue;
} PointwisePlan;

typedef struct {
  Gemm gemm;
  Epilogue epilogue;
} Pointwise;

typedef struct {
  Window window;
  size_t inputs, multiplier;
  Buffer in, out, packed;
  size_t out_stride;
  EpiloguePlan epilogue;
  const PointwisePlan *expand, *project; /* Either may be NULL. */
  DepthwiseRow row;
  bool uses_ring, pads_ring;
  size_t ring_pixels, lead;    /* A row of the ring, and the padding at its start. */
  size_t ring_rows, ring_step; /* It has a place for one of every `ring_step` rows of a window. */
  size_t ring_stride, band_rows;
  size_t strip_pixels, strips; /* Of an output row. */
  bool uses_band;
  /* `held` has the latest input row, counted from one through all strips, at each place in the
   * ring. Both last from one of a thread's ranges to the next. */
  ThreadBuffer ring, held, band, rows;
} Job;

/* The addresses of one range, and its present strip, whose geometry is that of `row`. */
typedef struct {
  size_t strip, first_in, first_out;
  const float* in;
  float* ring;
  size_t* held;
  const float** rows;
  DepthwiseRow row;
  Epilogue epilogue;
  Pointwise expand, project;
} Bound;

Status depthwise_check(const Node* node) {
  return conv_shapes_check(node, &node->inputs[0], &node->inputs[1], node->outputs, true);
}

/* Computes pixels [first, first + count) of a 1x1 convolution. Both pointers are at the first. */
static void run_pointwise(const Pointwise* conv, size_t first, size_t count, const float* in,
                          float* out, size_t out_stride) {
  const PackedWeights weights = conv->gemm.weights;
  for (size_t done = 0, rows = 0; done < count; done += rows) {
    rows = next_tile_rows(&conv->gemm, count - done);
    gemm_multiply(
        &conv->gemm, &conv->epilogue, (Tile){first + done, rows, 0, weights.columns},
        (GemmRows){in + done * weights.depth, weights.depth, out + done * out_stride, out_stride});
  }
}

/* Repeats each of `count` values `times` times. */
static void repeat_values(const float* from, size_t count, size_t times, float* to) {
  copy_plane((Plane){
      .to = (Address)to,
      .from = (Address)from,
      .rows = {count, times * sizeof(float), sizeof(float)},
      .columns = {times, sizeof(float), 0},
      .cell_bytes = sizeof(float),
  });
}

static int32_t clamped(int32_t value, int32_t most) {
  return value < 0 ? 0 : value < most ? value : most;
}

static void enter_strip(const Job* job, Bound* bound, size_t strip) {
  const WindowAxis* width = &job->window.axes[WIDTH];
  const int32_t first = (int32_t)(strip * job->strip_pixels);
  const int32_t out = (int32_t)min_size(job->strip_pixels, width->out - first);
  const int32_t origin = window_origin(width, first), first_in = clamped(origin, width->in);
  const int32_t end_in = clamped(window_overhang(width, first + out - 1) + width->in, width->in);
  bound->strip = strip;
  bound->first_in = first_in;
  bound->first_out = first;
  bound->row.width.in = end_in - first_in;
  bound->row.width.out = out;
  bound->row.width.pad = first_in - origin;
  bound->row.whole = (TapRange){clamped(job->row.whole.begin - first, out),
                                clamped(job->row.whole.end - first, out)};
}

/* `first` is the strip's first pixel in that row of the input. */
static void fill_ring_row(const Job* job, const Bound* bound, size_t first, float* to) {
  const size_t width = bound->row.width.in, pixel_floats = in_pixel_floats(&job->row);
  if (job->expand != NULL) {
    const float* from = bound->in + first * bound->expand.gemm.weights.depth;
    run_pointwise(&bound->expand, first, width, from, to, pixel_floats);
    return;
  }
  const size_t run = pixel_floats == job->row.channels ? width : 1;
  for (size_t x = 0; x < width; x += run, to += pixel_floats) {
    const float* from = bound->in + (first + x) * job->inputs;
    if (job->multiplier == 1) {
      memcpy(to, from, run * job->inputs * sizeof(float));
    } else {
      repeat_values(from, run * job->inputs, job->multiplier, to);
    }
  }
}

static const float* input_row(const Job* job, const Bound* bound, size_t image, size_t y) {
  const size_t pixel_floats = in_pixel_floats(&job->row);
  const size_t row = image * job->window.axes[HEIGHT].in + y;
  const size_t first = row * job->window.axes[WIDTH].in + bound->first_in;
  if (!job->uses_ring) return bound->in + first * pixel_floats;
  const size_t place = y / job->ring_step % job->ring_rows;
  const size_t name = row * job->strips + bound->strip + 1;
  float* start = bound->ring + place * job->ring_stride;
  const ptrdiff_t lead = job->pads_ring ? bound->row.width.pad : 0;
  float* copy = start + lead * (ptrdiff_t)pixel_floats;
  if (bound->held[place] == name) return copy;
  /* Each strip has its padding in another place. */
  if (job->strips > 1) memset(start, 0, job->ring_stride * sizeof(float));
  fill_ring_row(job, bound, first, copy);
  bound->held[place] = name;
  return copy;
}

static void compute_row(const Job* job, Bound* bound, size_t index, float* out) {
  const WindowAxis* height = &job->window.axes[HEIGHT];
  const size_t channels = job->row.channels;
  const int32_t y = (int32_t)(index % height->out);
  const TapRange taps = window_taps(height, y);
  bound->row.first_row = taps.begin;
  bound->row.row_count = taps.end - taps.begin;
  for (int32_t tap = taps.begin; tap < taps.end; tap++) {
    bound->rows[tap - taps.begin] = input_row(job, bound, index / height->out,
                                              window_origin(height, y) + tap * height->dilation);
  }
  depthwise_row(&bound->row, out);
  const size_t first = index * job->window.axes[WIDTH].out + bound->first_out;
  epilogue_run_program(&bound->epilogue, (Tile){first, bound->row.width.out, 0, channels}, out,
                       channels);
}

static void bind_pointwise(const Task* task, const PointwisePlan* plan, Pointwise* conv) {
  if (plan == NULL) return;
  *conv = (Pointwise){gemm_bind(task, &plan->gemm), epilogue_bind(task, &plan->epilogue)};
}

static void run_rows(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  Bound bound = {.in = buffer_data(task, job->in),
                 .ring = thread_data(task, job->ring),
                 .held = thread_data(task, job->held),
                 .rows = (const float**)thread_data(task, job->rows),
                 .row = job->row,
                 .epilogue = epilogue_bind(task, &job->epilogue)};
  bound.row.rows = bound.rows;
  bound.row.packed = buffer_data(task, job->packed);
  bound.row.ops = bound.epilogue.channel_ops;
  bind_pointwise(task, job->expand, &bound.expand);
  bind_pointwise(task, job->project, &bound.project);
  const size_t all_rows = job->window.batch * job->window.axes[HEIGHT].out;
  for (size_t rows = 0; begin < end; begin += rows) {
    if (job->strips > 1) enter_strip(job, &bound, begin / all_rows);
    rows = min_size(job->band_rows, end - begin);
    const size_t width = bound.row.width.out, row_floats = width * job->row.channels;
    const size_t row = begin % all_rows,
                 first = row * job->window.axes[WIDTH].out + bound.first_out;
    float* out = (float*)buffer_data(task, job->out) + first * job->out_stride;
    float* band = job->uses_band ? thread_data(task, job->band) : out;
    for (size_t i = 0; i < rows; i++) compute_row(job, &bound, row + i, band + i * row_floats);
    if (job->project != NULL) {
      run_pointwise(&bound.project, first, rows * width, band, out, job->out_stride);
    } else if (band != out) {
      memcpy(out, band, rows * row_floats * sizeof(float));
    }
  }
}

/* An item is a thread, whose ring this empties and pads with zeros. */
static void reset_rings(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const size_t pixel_floats = in_pixel_floats(&job->row);
  const size_t trail = (job->lead + job->window.axes[WIDTH].in) * pixel_floats;
  Task owner = *task;
  for (owner.thread = begin; owner.thread < end; owner.thread++) {
    memset(thread_data(&owner, job->held), 0, job->ring_rows * sizeof(size_t));
    for (size_t place = 0; job->strips == 1 && place < job->ring_rows; place++) {
      float* row = (float*)thread_data(&owner, job->ring) + place * job->ring_stride;
      memset(row, 0, job->lead * pixel_floats * sizeof(float));
      memset(row + trail, 0, (job->ring_stride - trail) * sizeof(float));
    }
  }
}

static v128_t load_thin_group(const float* values, size_t group, size_t channels) {
  float lanes[LANES];
  for (size_t lane = 0; lane < LANES; lane++)
    lanes[lane] = values[(group * LANES + lane) % channels];
  return wasm_v128_load(lanes);
}

typedef struct {
  Buffer from, to;
  size_t channels, taps, lanes;
} Packing;

static void pack_groups(const Task* task, size_t begin, size_t end) {
  const Packing* job = task->args;
  const float* from = buffer_data(task, job->from);
  float* to = (float*)buffer_data(task, job->to) + begin * job->taps * job->lanes;
  for (size_t group = begin; group < end; group++) {
    for (size_t tap = 0; tap < job->taps; tap++) {
      const float* values = from + tap * job->channels;
      const float* first = values + group_start(group, job->channels, job->lanes);
      for (size_t lane = 0; lane < job->lanes; lane += LANES, to += LANES) {
        wasm_v128_store(to, job->channels < LANES ? load_thin_group(values, group, job->channels)
                                                  : wasm_v128_load(first + lane));
      }
    }
  }
}

static Buffer prepare_weights(StepBuilder* step, const Operand* filter, const DepthwiseRow* row) {
  const size_t channels = row->channels, lanes = row->lanes;
  const size_t taps = filter->size / channels, groups = group_count(channels, lanes);
  const size_t format[] = {PACKED_DEPTHWISE, channels, lanes};
  const uint64_t bytes = (uint64_t)groups * taps * lanes * sizeof(float);
  const Packing job = {filter->buffer,
                       step_begin_packing(step, filter, format, sizeof format, bytes), channels,
                       taps, lanes};
  step_add(step, pack_groups, STEP_KEEP(step, job), groups, taps);
  step_end_packing(step);
  return job.to;
}

/* Pixels whose size is a multiple of a large power of two fall into few sets of the first-level
 * cache. If the lines of a span do not fit those, they evict one another, and take four times as
 * long. That was measured on AMD's 8-way cache. Ice Lake's has 12 ways, and gains nothing. */
static bool pixels_collide(const Job* job, const Engine* engine) {
  enum { FEWEST_BYTES = 512, WAY_BYTES = 4 << 10 };
  const WindowAxis *height = &job->window.axes[HEIGHT], *width = &job->window.axes[WIDTH];
  const size_t spacing = job->row.spacing;
  const size_t alignment = 1U << __builtin_ctz(spacing * job->row.in_stride.bytes | WAY_BYTES);
  if (alignment < FEWEST_BYTES || height->size > height->in || width->stride > width->size) {
    return false;
  }
  const size_t pixels = min_size(divide_up(width->out, spacing), MOST_PIXELS);
  const uint64_t columns = (uint64_t)(pixels - 1) * width->stride + width->size;
  return columns * height->size > engine->l1_bytes / alignment;
}

static uint64_t pointwise_pixel_cycles(const PointwisePlan* conv) {
  if (conv == NULL) return 0;
  const PackedWeights weights = conv->gemm.unbound.weights;
  return gemm_row_cycles((GemmShape){weights.depth, weights.columns, weights.depth});
}

static uint64_t pixel_cycles(const Job* job) {
  enum { OVERHEAD_IN_TAPS = 4, PRODUCTS_PER_CYCLE = 2 * LANES };
  uint64_t cycles = ((uint64_t)window_tap_count(&job->window) + OVERHEAD_IN_TAPS) *
                    job->row.channels / PRODUCTS_PER_CYCLE;
  return cycles + pointwise_pixel_cycles(job->expand) + pointwise_pixel_cycles(job->project) + 1;
}

static void cut_into_strips(StepBuilder* step, Job* job) {
  /* Neighbouring strips read some pixels twice, so a forced cut makes only a few. */
  enum { FEWEST_STRIPS = 3 };
  const WindowAxis* width = &job->window.axes[WIDTH];
  const size_t most = max_size((size_t)(LONGEST_RANGE_CYCLES / pixel_cycles(job)), 1);
  job->strip_pixels = width->out;
  job->strips = 1;
  if (width->out == 1 || !take_option(step, "strips", (size_t)width->out > most)) return;
  job->strip_pixels = divide_up(width->out, max_size(divide_up(width->out, most), FEWEST_STRIPS));
  job->strips = divide_up(width->out, job->strip_pixels);
  const size_t reach = (size_t)(width->size - 1) * width->dilation + 1;
  job->ring_pixels = min_size(job->ring_pixels, (job->strip_pixels - 1) * width->stride + reach);
}

static void add_stages(StepBuilder* step, Job job) {
  /* The next output rows need the rows between the taps of a dilated window. A ring that would grow
   * long with those holds the taps alone, and is filled anew for each output row. */
  enum { MOST_HELD_DILATION = 4, LINE = CACHE_LINE / sizeof(float) };
  const WindowAxis* height = &job.window.axes[HEIGHT];
  cut_into_strips(step, &job);
  const size_t width = job.strip_pixels;
  job.ring_step = height->dilation <= MOST_HELD_DILATION ? 1 : height->dilation;
  job.ring_rows = (size_t)(height->size - 1) * height->dilation / job.ring_step + 1;
  const uint64_t ring_stride =
      job.uses_ring ? ((uint64_t)job.ring_pixels * in_pixel_floats(&job.row) / LINE + 1) * LINE : 0;
  job.ring_stride = (size_t)ring_stride;
  const uint64_t ring_floats = ring_stride < UINT32_MAX ? ring_stride * job.ring_rows : ring_stride;
  job.ring = step_thread_scratch(step, ring_floats * sizeof(float));
  job.held = step_thread_scratch(step, (uint64_t)job.ring_rows * sizeof(size_t));
  job.rows = step_thread_scratch(step, (uint64_t)height->size * sizeof(float*));

  choose_row_loop(step, &job.row);
  job.band_rows = job.strips > 1 ? 1 : divide_up(BAND_PIXELS, width);
  job.uses_band = job.project != NULL || job.row.writes_past_row;
  const uint64_t band_floats = (uint64_t)job.band_rows * width * job.row.channels + LANES;
  job.band = step_thread_scratch(step, job.uses_band ? band_floats * sizeof(float) : 0);

  const Job* kept = STEP_KEEP(step, job);
  if (job.uses_ring) step_add(step, reset_rings, kept, step->engine->threads, 1);
  step_add_coarse(step, run_rows, kept, job.strips * job.window.batch * height->out,
                  width * pixel_cycles(&job));
}

/* Pixels at the edges take a slow loop, unless the fast one can skip their padding, or the ring
 * pads their rows. */
static void choose_padding(StepBuilder* step, const Operand* filter, Job job) {
  const WindowAxis* width = &job.window.axes[WIDTH];
  const size_t lead = width->pad > 0 ? width->pad : 0;
  const int32_t overhang = window_overhang(width, width->out - 1);
  const size_t pixels = lead + width->in + (overhang > 0 ? overhang : 0);
  const bool ring_stays_small = pixels / 4 <= (size_t)width->in + width->out + width->size;
  job.row.whole = inner_positions(width);
  job.ring_pixels = width->in;
  if (axis_is_padded(width) && can_skip_padding(&job.row)) {
    job.row.whole = (TapRange){0, width->out};
    job.row.skips_padding = true;
  } else if (axis_is_padded(width) && ring_stays_small) {
    /* Zero times infinity is NaN, so a filter that is not finite falls back on the slow loop. */
    const Buffer non_finite = prepare_non_finite_flag(step, filter);
    step->condition = (Condition){non_finite, true};
    add_stages(step, job);
    step->condition.if_set = false;
    job.row.whole = (TapRange){0, width->out};
    job.uses_ring = job.pads_ring = true;
    job.lead = lead;
    job.ring_pixels = pixels;
  }
  add_stages(step, job);
}

static const PointwisePlan* prepare_pointwise(StepBuilder* step, const Node* conv) {
  if (conv == NULL) return NULL;
  const Operand* filter = &conv->inputs[1];
  const WeightsView view = matrix_view(channels_of(conv->inputs), channels_of(filter), false);
  PointwisePlan plan = {.epilogue = epilogue_prepare(step, conv)};
  plan.gemm = gemm_prepare_direct(step, filter, &view, 1, &plan.epilogue);
  return STEP_KEEP(step, plan);
}

static void prepare_block(StepBuilder* step, const Node* expand, const Node* node,
                          const Node* project) {
  const Operand *filter = &node->inputs[1], *out = (project != NULL ? project : node)->outputs;
  const size_t channels = channels_of(node->outputs);
  Job job = {
      .window = window_of(node, node->inputs, node->outputs),
      .inputs = filter->dims[2],
      .multiplier = filter->dims[3],
      .in = (expand != NULL ? expand : node)->inputs->buffer,
      .out = out->buffer,
      .out_stride = channels_of(out),
      .expand = prepare_pointwise(step, expand),
      .epilogue = epilogue_prepare(step, node),
      .project = prepare_pointwise(step, project),
  };
  if (channels < LANES) epilogue_repeat(step, &job.epilogue, THIN_GROUPS * LANES);
  job.row = (DepthwiseRow){.width = job.window.axes[WIDTH],
                           .channels = channels,
                           .in_stride = stride_of(channels),
                           .out_stride = stride_of(channels)};
  choose_spans(step, &job.row);
  job.row.group_floats = window_tap_count(&job.window) * job.row.lanes;
  job.packed = prepare_weights(step, filter, &job.row);
  job.uses_ring = expand != NULL || job.multiplier != 1;
  if (channels >= LANES && take_option(step, "spaced_pixels", pixels_collide(&job, step->engine))) {
    job.uses_ring = true;
    job.row.in_stride.bytes += CACHE_LINE;
  }
  choose_padding(step, filter, job);
}

void depthwise_prepare(StepBuilder* step, const Node* node) {
  if (huge_filter_prepare(step, node)) return;
  prepare_block(step, NULL, node, NULL);
}

void separable_prepare(StepBuilder* step, const Node* node) {
  const SeparableNode* block = (const SeparableNode*)node;
  prepare_block(step, block->expand, block->depthwise, block->project);
}

void expanded_depthwise_prepare(StepBuilder* step, const Node* node) {
  separable_prepare(step, node);
}
