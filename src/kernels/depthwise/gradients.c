/* depthwise_input_gradient: dy and the filter give dx. depthwise_filter_gradient: x and dy give the
 * gradient of the filter. The window is that of the forward convolution. */
#include <string.h>

#include "kernels/conv/conv.h"
#include "kernels/kernels.h"

typedef struct {
  Window window;
  size_t inputs, multiplier, channels;
  ThreadBuffer sums;
  size_t first_pixel, end_pixel; /* Of dy, for one stage of the filter's gradient. */
} Job;

Status depthwise_input_gradient_check(const Node* node) {
  return conv_shapes_check(node, node->outputs, &node->inputs[1], &node->inputs[0], true);
}

Status depthwise_filter_gradient_check(const Node* node) {
  return conv_shapes_check(node, &node->inputs[0], node->outputs, &node->inputs[1], true);
}

static Job start_job(StepBuilder* step, const Operand* x, const Operand* filter,
                     const Operand* dy) {
  const Node* node = step->node;
  step_clear(step, node->outputs->buffer, operand_bytes(node->outputs));
  return (Job){.window = window_of(node, x, dy),
               .inputs = filter->dims[2],
               .multiplier = filter->dims[3],
               .channels = dy->dims[3]};
}

/* The rest goes singly, as stray lanes could be denormals, which are slow. */
ALWAYS_INLINE void add_products(const float* a, const float* b, size_t count, float* sums) {
  size_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    const v128_t sum =
        simd_madd(wasm_v128_load(a + i), wasm_v128_load(b + i), wasm_v128_load(sums + i));
    wasm_v128_store(sums + i, sum);
  }
  NO_UNROLL
  for (; i < count; i++) sums[i] += a[i] * b[i];
}

/* A round takes some of the row's outputs, or if those are too few, some of each one's taps. */
static void spread_row(const Task* task, const float* dy, const float* filter_row, float* dx_row) {
  const Job* job = task->args;
  const WindowAxis* width = &job->window.axes[WIDTH];
  const bool cuts_taps = (size_t)width->out < task->rounds;
  const Interval outs = cuts_taps ? (Interval){0, width->out} : round_part(task, width->out);
  dy += outs.begin * job->channels;
  for (int32_t x = outs.begin; x < (int32_t)outs.end; x++, dy += job->channels) {
    TapRange taps = window_taps(width, x);
    if (cuts_taps) {
      const Interval part = round_part(task, taps.end - taps.begin);
      taps = (TapRange){taps.begin + part.begin, taps.begin + part.end};
    }
    for (int32_t tap = taps.begin; tap < taps.end; tap++) {
      const float* weights = filter_row + tap * job->channels;
      float* dx = dx_row + (window_origin(width, x) + tap * width->dilation) * job->inputs;
      if (job->multiplier == 1) {
        add_products(dy, weights, job->channels, dx);
      } else {
        for (size_t i = 0; i < job->channels; i++) dx[i / job->multiplier] += dy[i] * weights[i];
      }
    }
  }
}

static void input_gradient_rows(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const float *dy = input_data(task, 0), *filter = input_data(task, 1);
  float* dx = output_data(task, 0);
  const WindowAxis* height = &job->window.axes[HEIGHT];
  const WindowAxis* width = &job->window.axes[WIDTH];
  for (size_t row = begin; row < end; row++) {
    for (int32_t tap = 0; tap < height->size; tap++) {
      const int32_t reach = (int32_t)(row % height->in) + height->pad - tap * height->dilation;
      if (reach < 0 || reach % height->stride != 0 || reach / height->stride >= height->out)
        continue;
      const size_t dy_row = row / height->in * height->out + reach / height->stride;
      spread_row(task, dy + dy_row * width->out * job->channels,
                 filter + (size_t)tap * width->size * job->channels,
                 dx + row * width->in * job->inputs);
    }
  }
}

void depthwise_input_gradient_prepare(StepBuilder* step, const Node* node) {
  const Job job = start_job(step, node->outputs, &node->inputs[1], &node->inputs[0]);
  if (node->inputs[0].size == 0) return;
  const size_t rows = job.window.batch * job.window.axes[HEIGHT].in;
  const uint64_t cycles = (uint64_t)node->inputs[0].size * window_tap_count(&job.window) / LANES;
  step_add_rounds(step, input_gradient_rows, STEP_KEEP(step, job), rows, cycles / rows + 1);
}

static void correlate_row(const Job* job, const float* x_row, const float* dy_row, TapRange outs,
                          int32_t tap, float* sums) {
  const WindowAxis* width = &job->window.axes[WIDTH];
  for (int32_t out = outs.begin; out < outs.end; out++) {
    const int32_t at = window_origin(width, out) + tap * width->dilation;
    if (at < 0 || at >= width->in) continue;
    const float *x = x_row + at * job->inputs, *dy = dy_row + out * job->channels;
    if (job->multiplier == 1) {
      add_products(x, dy, job->channels, sums);
    } else {
      for (size_t i = 0; i < job->channels; i++) sums[i] += x[i / job->multiplier] * dy[i];
    }
  }
}

/* Each row is summed apart, which keeps the rounding of a large batch small. */
static void filter_gradient_taps(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const float *x = input_data(task, 0), *dy = input_data(task, 1);
  float* out = output_data(task, 0);
  const WindowAxis* height = &job->window.axes[HEIGHT];
  const WindowAxis* width = &job->window.axes[WIDTH];
  float* sums = thread_data(task, job->sums);
  for (size_t row = job->first_pixel / width->out; row * width->out < job->end_pixel; row++) {
    const size_t start = row * width->out;
    const TapRange outs = {max_size(job->first_pixel, start) - start,
                           min_size(job->end_pixel - start, width->out)};
    for (size_t tap = begin; tap < end; tap++) {
      const int32_t y = window_origin(height, (int32_t)(row % height->out)) +
                        (int32_t)(tap / width->size) * height->dilation;
      if (y < 0 || y >= height->in) continue;
      const size_t x_row = row / height->out * height->in + y;
      memset(sums, 0, job->channels * sizeof(float));
      correlate_row(job, x + x_row * width->in * job->inputs, dy + start * job->channels, outs,
                    (int32_t)(tap % width->size), sums);
      for (size_t i = 0; i < job->channels; i++) out[tap * job->channels + i] += sums[i];
    }
  }
}

/* Each stage adds the share of one slab of pixels, which keeps its items short. */
void depthwise_filter_gradient_prepare(StepBuilder* step, const Node* node) {
  Job job = start_job(step, &node->inputs[0], node->outputs, &node->inputs[1]);
  job.sums = step_thread_scratch(step, (uint64_t)job.channels * sizeof(float));
  const size_t pixels = window_output_pixels(&job.window);
  const size_t pixel_cycles = 4 + job.channels / (job.multiplier == 1 ? LANES : 1);
  const size_t slab = LONGEST_RANGE_CYCLES / 8 / pixel_cycles + 1;
  for (; job.end_pixel < pixels; job.first_pixel = job.end_pixel) {
    job.end_pixel = min_size(job.first_pixel + slab, pixels);
    step_add(step, filter_gradient_taps, STEP_KEEP(step, job), window_tap_count(&job.window),
             (uint64_t)(job.end_pixel - job.first_pixel) * pixel_cycles);
  }
}
