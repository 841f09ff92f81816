/* Resizing of [batch, height, width, channels] images, and its gradient. */
#include <math.h>
#include <string.h>

#include "kernels/add_scaled.h"
#include "kernels/images/source.h"
#include "kernels/kernels.h"
#include "kernels/scalars.h"

/* A resized position lies `fraction` of the way between two offsets in the source image. */
typedef struct {
  size_t low, high;
  float fraction;
} Sample;

/* In a gradient, the source is the output. */
typedef struct {
  const Operand *source, *resized;
  Buffer rows, columns; /* A Sample for each of the resized image's. */
  ThreadBuffer lines[2];
} ResizeArgs;

/* What the loops work with in one round, which takes some of the resized image's columns. */
typedef struct {
  void* source;
  float* resized;
  TfxDtype from, to;
  bool is_bilinear;
  size_t height, width, channels; /* Of the resized image. */
  size_t row_length;              /* From one of its rows to the next. */
  size_t source_size;             /* Of one image. */
  const Sample *rows, *columns;
} Resize;

static Status check_images(const Node* node, const Operand* source, const Operand* resized) {
  WELL_FORMED(HAS_PARAMS(node, ResizeParams) && is_image(source) && resized->rank == 4);
  WELL_FORMED(source->dims[0] == resized->dims[0] && source->dims[3] == resized->dims[3]);
  REQUIRE(source->size > 0 || resized->size == 0, "an empty image cannot be resized to %d by %d",
          resized->dims[1], resized->dims[2]);
  return TFX_OK;
}

/* The division comes last, so that a position on the border of two pixels is exact. */
static void sample_axis(const Task* task, Sample* samples, size_t from, size_t to, size_t stride) {
  const ResizeParams* params = PARAMS(task->node, ResizeParams);
  const Interval part = round_part(task, to);
  const bool aligns = params->align_corners && to > 1;
  const double last = from - 1;
  const double half = params->half_pixel_centers ? 0.5 : 0;
  COMPACT_LOOP
  for (size_t index = part.begin; index < part.end; index++) {
    double position = (index + half) * (from - aligns) / (to - aligns);
    if (params->is_bilinear) {
      position -= half;
    } else {
      position = floor(params->align_corners ? position + 0.5 : position);
    }
    position = position < 0 ? 0 : position > last ? last : position;
    const size_t low = position, high = ceil(position);
    samples[index] = (Sample){low * stride, high * stride, position - low};
  }
}

static void fill_samples(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const ResizeArgs* args = task->args;
  const int32_t *from = args->source->dims, *to = args->resized->dims;
  sample_axis(task, buffer_data(task, args->rows), from[1], to[1], (size_t)from[2] * from[3]);
  sample_axis(task, buffer_data(task, args->columns), from[2], to[2], from[3]);
}

/* Adds the stage that fills the samples, and returns the args of all stages. */
static const ResizeArgs* prepare_samples(StepBuilder* step, ResizeArgs args) {
  const uint64_t height = args.resized->dims[1], width = args.resized->dims[2];
  args.rows = step_scratch(step, height * sizeof(Sample));
  args.columns = step_scratch(step, width * sizeof(Sample));
  const ResizeArgs* kept = STEP_KEEP(step, args);
  step_add_rounds(step, fill_samples, kept, 1, 16 * (height + width));
  return kept;
}

__attribute__((noinline)) static Resize resize_of(const Task* task, bool takes_all_columns) {
  const ResizeArgs* args = task->args;
  const int32_t* dims = args->resized->dims;
  const Interval columns = takes_all_columns ? (Interval){0, dims[2]} : round_part(task, dims[2]);
  return (Resize){
      .source = buffer_data(task, args->source->buffer),
      .resized = (float*)buffer_data(task, args->resized->buffer) + columns.begin * dims[3],
      .from = args->source->dtype,
      .to = args->resized->dtype,
      .is_bilinear = PARAMS(task->node, ResizeParams)->is_bilinear,
      .height = dims[1],
      .width = columns.end - columns.begin,
      .channels = dims[3],
      .row_length = (size_t)dims[2] * dims[3],
      .source_size = dims_product(args->source, 1, 4),
      .rows = buffer_data(task, args->rows),
      .columns = (const Sample*)buffer_data(task, args->columns) + columns.begin,
  };
}

ALWAYS_INLINE v128_t lerp(const float* low, const float* high, v128_t fraction) {
  return lerp_vectors(wasm_v128_load(low), wasm_v128_load(high), fraction);
}

/* Interpolates whole blocks of four vectors, and returns the number of values in them. */
ALWAYS_INLINE size_t lerp_blocks(const float* low, const float* high, v128_t fraction, float* to,
                                 size_t count) {
  enum { BLOCK = 4 * LANES };
  NO_UNROLL
  for (size_t left = count / BLOCK; left != 0; left--, low += BLOCK, high += BLOCK, to += BLOCK) {
    UNROLL
    for (size_t at = 0; at < BLOCK; at += LANES) {
      wasm_v128_store(to + at, lerp(low + at, high + at, fraction));
    }
  }
  return count - count % BLOCK;
}

static void stretch_floats(const Resize* resize, const float* row, float* line) {
  const size_t channels = resize->channels;
  const Sample *column = resize->columns, *end = column + resize->width;
  for (; channels <= LANES && column < end; column++, line += channels) {
    const v128_t fraction = wasm_v128_load32_splat(&column->fraction);
    wasm_v128_store(line, lerp(row + column->low, row + column->high, fraction));
  }
  for (; column < end; column++, line += channels) {
    const float *low = row + column->low, *high = row + column->high;
    const v128_t fraction = wasm_v128_load32_splat(&column->fraction);
    for (size_t at = lerp_blocks(low, high, fraction, line, channels); at < channels; at += LANES) {
      wasm_v128_store(line + at, lerp(low + at, high + at, fraction));
    }
  }
}

ALWAYS_INLINE void stretch_integers(const Resize* resize, size_t row, TfxDtype dtype, float* line) {
  const void* source = resize->source;
  const size_t channels = resize->channels;
  const Sample *column = resize->columns, *end = column + resize->width;
  for (; column < end; column++, line += channels) {
    const v128_t fraction = wasm_v128_load32_splat(&column->fraction);
    const size_t low = row + column->low, high = row + column->high;
    for (size_t at = 0; at < channels; at += LANES) {
      wasm_v128_store(line + at, lerp_vectors(load_floats(source, low + at, dtype),
                                              load_floats(source, high + at, dtype), fraction));
    }
  }
}

/* Resizes the source's row at an offset along its width. It may write a vector past `line`. */
static void stretch_line(const Resize* resize, size_t row, float* line) {
  if (resize->from == TFX_FLOAT32) {
    stretch_floats(resize, (const float*)resize->source + row, line);
  } else if (resize->from == TFX_UINT8) {
    stretch_integers(resize, row, TFX_UINT8, line);
  } else {
    stretch_integers(resize, row, TFX_INT32, line);
  }
}

static void blend_lines(const float* top, const float* bottom, float fraction, float* to,
                        size_t count) {
  const v128_t fractions = wasm_f32x4_splat(fraction);
  size_t at = lerp_blocks(top, bottom, fractions, to, count);
  for (; at + LANES <= count; at += LANES) {
    wasm_v128_store(to + at, lerp(top + at, bottom + at, fractions));
  }
  simd_store_some(to + at, lerp(top + at, bottom + at, fractions), count - at);
}

/* The two latest stretched rows of the source, which neighbouring output rows share. */
typedef struct {
  size_t rows[2];
  float* lines[2];
} LineCache;

/* Returns `row` stretched, without evicting the line of the row `kept`. */
static const float* line_of(const Resize* resize, LineCache* cache, size_t row, size_t kept) {
  if (cache->rows[0] == row) return cache->lines[0];
  if (cache->rows[1] == row) return cache->lines[1];
  const size_t slot = cache->rows[0] == kept;
  cache->rows[slot] = row;
  stretch_line(resize, row, cache->lines[slot]);
  return cache->lines[slot];
}

static void bilinear_rows(const Task* task, size_t begin, size_t end) {
  const Resize bound = resize_of(task, false), *resize = &bound;
  const size_t length = resize->width * resize->channels;
  const ThreadBuffer* lines = ((const ResizeArgs*)task->args)->lines;
  LineCache cache = {.rows = {SIZE_MAX, SIZE_MAX},
                     .lines = {thread_data(task, lines[0]), thread_data(task, lines[1])}};
  for (size_t row = begin; row < end; row++) {
    const size_t image = row / resize->height * resize->source_size;
    const Sample sample = resize->rows[row % resize->height];
    const float* top = line_of(resize, &cache, image + sample.low, image + sample.high);
    const float* bottom = line_of(resize, &cache, image + sample.high, image + sample.low);
    blend_lines(top, bottom, sample.fraction, resize->resized + row * resize->row_length, length);
  }
}

ALWAYS_INLINE v128_t load_pixel(const Resize* resize, size_t at, TfxDtype from, bool converts) {
  const v128_t samples = load_samples(resize->source, at, from);
  return converts ? wasm_f32x4_convert_i32x4(samples) : samples;
}

/* `converts` turns integers into floats. */
ALWAYS_INLINE void pick_pixels(Resize resize, size_t row, TfxDtype from, bool converts, float* to) {
  const size_t channels = resize.channels;
  const Sample *column = resize.columns, *end = column + resize.width;
  /* A small pixel is stored as a whole vector while later pixels will overwrite the excess. */
  for (; channels <= LANES && end - column >= LANES; column++, to += channels) {
    wasm_v128_store(to, load_pixel(&resize, row + column->low, from, converts));
  }
  for (; column < end; column++, to += channels) {
    const size_t first = row + column->low;
    size_t at = 0;
    for (; at + LANES <= channels; at += LANES)
      wasm_v128_store(to + at, load_pixel(&resize, first + at, from, converts));
    simd_store_some(to + at, load_pixel(&resize, first + at, from, converts), channels - at);
  }
}

static void nearest_rows(const Task* task, size_t begin, size_t end) {
  const Resize bound = resize_of(task, false), *resize = &bound;
  const size_t length = resize->width * resize->channels;
  size_t previous = SIZE_MAX;
  for (size_t row = begin; row < end; row++) {
    const size_t image = row / resize->height * resize->source_size;
    const size_t from = image + resize->rows[row % resize->height].low;
    float* to = resize->resized + row * resize->row_length;
    if (from == previous) {
      memcpy(to, to - resize->row_length, length * sizeof *to);
    } else if (resize->from == resize->to) {
      pick_pixels(bound, from, TFX_INT32, false, to);
    } else if (resize->to == TFX_INT32) {
      pick_pixels(bound, from, TFX_UINT8, false, to);
    } else {
      pick_pixels(bound, from, resize->from, true, to);
    }
    previous = from;
  }
}

/* resize(images) gives float32. The nearest pixels of integers can be int32 too. */
Status resize_check(const Node* node) {
  TRY(check_images(node, node->inputs, node->outputs));
  const bool is_whole =
      node->inputs->dtype != TFX_FLOAT32 && !PARAMS(node, ResizeParams)->is_bilinear;
  WELL_FORMED(node->outputs->dtype == TFX_FLOAT32 ||
              (node->outputs->dtype == TFX_INT32 && is_whole));
  return TFX_OK;
}

void resize_prepare(StepBuilder* step, const Node* node) {
  const Operand* out = node->outputs;
  const bool is_bilinear = PARAMS(node, ResizeParams)->is_bilinear;
  const uint64_t length = dims_product(out, 2, 4);
  ResizeArgs args = {.source = node->inputs, .resized = out};
  for (size_t i = 0; is_bilinear && i < COUNT(args.lines); i++) {
    args.lines[i] = step_thread_scratch(step, (length + LANES) * sizeof(float));
  }
  step_add_rounds(step, is_bilinear ? bilinear_rows : nearest_rows, prepare_samples(step, args),
                  dims_product(out, 0, 2), length / 2 + out->dims[2]);
}

/* The positions of a resized axis that read an offset from `first` up to `stop`. Samples never go
 * backwards. */
static Interval readers_of(const Sample* samples, size_t count, size_t first, size_t stop) {
  Interval span = {0, 0};
  for (size_t step = (size_t)1 << (31 - __builtin_clz(count)); step != 0; step /= 2) {
    if (span.begin + step <= count && samples[span.begin + step - 1].high < first) {
      span.begin += step;
    }
    if (span.end + step <= count && samples[span.end + step - 1].low < stop) span.end += step;
  }
  return span;
}

/* An item is a strip of one row of the source, which gathers from all the rows that read it. Where
 * those are too many for one item, each of several passes takes a part of them, and each round
 * a part of their columns. */
typedef struct {
  ResizeArgs resize;
  size_t strip_pixels, strips, pass, passes;
} Spread;

/* Adds `weight` times a row of dy to the offsets from `first` up to `stop` of a source row. */
static void spread_row(const Resize* resize, Interval columns, const float* dy, float weight,
                       float* row, size_t first, size_t stop) {
  const size_t channels = resize->channels;
  for (size_t index = columns.begin; index < columns.end; index++) {
    const Sample column = resize->columns[index];
    const float* from = dy + index * channels;
    if (column.low >= first) {
      add_scaled(row + column.low, from, weight * (1 - column.fraction), channels);
    }
    if (column.high != column.low && column.high < stop) {
      add_scaled(row + column.high, from, weight * column.fraction, channels);
    }
  }
}

static void spread_strips(const Task* task, size_t begin, size_t end) {
  const Spread* job = task->args;
  const Resize bound = resize_of(task, true), *resize = &bound;
  const size_t height = job->resize.source->dims[1];
  const size_t length = dims_product(job->resize.source, 2, 4);
  for (size_t item = begin; item < end; item++) {
    const size_t image = item / job->strips / height, offset = item / job->strips % height * length;
    const size_t first = item % job->strips * job->strip_pixels * resize->channels;
    const size_t stop = min_size(first + job->strip_pixels * resize->channels, length);
    float* row = (float*)resize->source + image * resize->source_size + offset;
    if (job->pass + task->round == 0) memset(row + first, 0, (stop - first) * sizeof *row);
    const Interval rows = readers_of(resize->rows, resize->height, offset, offset + 1);
    const Interval all = readers_of(resize->columns, resize->width, first, stop);
    const Interval part = round_part(task, all.end - all.begin);
    const Interval columns = {all.begin + part.begin, all.begin + part.end};
    for (size_t y = rows.begin + job->pass; y < rows.end; y += job->passes) {
      const Sample sample = resize->rows[y];
      const float* dy =
          resize->resized + (image * resize->height + y) * resize->width * resize->channels;
      const float weight = sample.low == offset ? 1 - sample.fraction : sample.fraction;
      spread_row(resize, columns, dy, weight, row, first, stop);
    }
  }
}

/* resize_gradient(dy) gives the gradient of the images that were resized. */
Status resize_gradient_check(const Node* node) {
  WELL_FORMED(node->inputs->dtype == TFX_FLOAT32 && node->outputs->dtype == TFX_FLOAT32);
  return check_images(node, node->outputs, node->inputs);
}

void resize_gradient_prepare(StepBuilder* step, const Node* node) {
  const Operand *dy = node->inputs, *dx = node->outputs;
  if (dy->size == 0) {
    step_clear(step, dx->buffer, operand_bytes(dx));
    return;
  }
  const ResizeArgs* args = prepare_samples(step, (ResizeArgs){.source = dx, .resized = dy});
  if (args == NULL) return;
  const size_t width = dx->dims[2];
  const uint64_t rows = 2 * divide_up(dy->dims[1], dx->dims[1]);
  const uint64_t pixel_cycles =
      rows * 2 * divide_up(dy->dims[2], width) * (4 + divide_up(dx->dims[3], LANES));
  Spread job = {.resize = *args, .passes = min_size(pixel_cycles / LONGEST_RANGE_CYCLES + 1, rows)};
  job.strip_pixels = min_size(LONGEST_RANGE_CYCLES / 4 / pixel_cycles + 1, width);
  job.strips = divide_up(width, job.strip_pixels);
  for (; job.pass < job.passes; job.pass++) {
    step_add_rounds(step, spread_strips, STEP_KEEP(step, job), dims_product(dx, 0, 2) * job.strips,
                    pixel_cycles * job.strip_pixels / job.passes);
  }
}
