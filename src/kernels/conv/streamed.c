/* A convolution of few pixels that keeps no packed filter. It copies its windows into the rows of a
 * matrix, which is small beside the filter. */
#include "kernels/gemm/streamed.h"

#include <string.h>

#include "kernels/conv/conv.h"
#include "kernels/paths.h"

typedef struct {
  Conv conv;
  Buffer windows;
} Job;

static Streamed product_of(const Conv* conv) {
  return (Streamed){.left = conv->in,
                    .right = conv->filter->buffer,
                    .out = conv->out,
                    .rows = window_output_pixels(&conv->window),
                    .depth = view_depth(&conv->view),
                    .columns = conv->view.outputs,
                    .out_stride = conv->out_strides[WIDTH],
                    .epilogue = conv->epilogue};
}

/* The phases of a transposed convolution see their filter in another order. */
bool streamed_conv_applies(const void* problem) {
  const Conv* conv = problem;
  const WeightsView whole = filter_view(&conv->window, conv->view.inputs, conv->view.outputs);
  const size_t depth = view_depth(&whole);
  return memcmp(&conv->view, &whole, sizeof whole) == 0 && conv_output_is_even(conv) &&
         depth != 0 && depth <= DEEPEST_STREAMED;
}

/* It takes a quarter longer than a packed filter does, and copies the windows. */
uint64_t streamed_conv_cycles(const void* problem, const Engine* engine) {
  (void)engine;
  const Streamed product = product_of(problem);
  if (product.columns < FEWEST_STREAMED_COLUMNS) return NEVER_QUICKEST;
  const uint64_t row = gemm_row_cycles((GemmShape){product.depth, product.columns, 1});
  return product.rows * (row * 5 / 4 + product.depth / LANES + 2);
}

static void copy_windows(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const Window* window = &job->conv.window;
  const size_t taps = window_tap_count(window), channels = job->conv.view.inputs;
  const float* in = buffer_data(task, job->conv.in);
  float* to = (float*)buffer_data(task, job->windows) + begin * taps * channels;
  for (size_t index = begin; index < end; index++) {
    for (size_t tap = 0; tap < taps; tap++, to += channels) {
      const ptrdiff_t source = input_pixel(window, output_pixel(window, index), tap);
      if (source < 0) {
        memset(to, 0, channels * sizeof *to);
      } else {
        memcpy(to, in + (size_t)source * channels, channels * sizeof *to);
      }
    }
  }
}

void streamed_conv_prepare(StepBuilder* step, const void* problem) {
  const Conv* conv = problem;
  Streamed product = product_of(conv);
  if (!window_is_pointwise(&conv->window)) {
    product.left = step_scratch(step, (uint64_t)product.rows * product.depth * sizeof(float));
    const Job job = {*conv, product.left};
    step_add(step, copy_windows, STEP_KEEP(step, job), product.rows, product.depth);
  }
  streamed_prepare(step, &product);
}
