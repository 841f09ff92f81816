#include "kernels/conv/border.h"

#include <string.h>

#include "kernels/add_scaled.h"
#include "kernels/gemm/dot.h"

/* An item is this many outputs of a pixel. */
enum { ITEM_OUTPUTS = 16 };

/* One of the view's two strides is 1, and the loop runs along that one. */
static void add_tap(const WeightsView* view, const float* in, const float* weights, size_t outputs,
                    float* sums) {
  if (view->output_stride == 1) {
    for (size_t i = 0; i < view->inputs; i++, weights += view->input_stride) {
      add_scaled(sums, weights, in[i], outputs);
    }
  } else {
    for (size_t i = 0; i < outputs; i++, weights += view->output_stride) {
      sums[i] += (float)dot_product(in, weights, view->inputs);
    }
  }
}

static bool sees_padding(const Window* window, Pixel pixel) {
  for (size_t axis = 0; axis < WINDOW_AXES; axis++) {
    const TapRange taps = window_taps(&window->axes[axis], pixel.at[axis]);
    if (taps.end - taps.begin != window->axes[axis].size) return true;
  }
  return false;
}

static void compute_border(const Task* task, size_t begin, size_t end) {
  const Conv* conv = task->args;
  const BoundConv bound = conv_bind(task, conv);
  const float* filter = buffer_data(task, conv->filter->buffer);
  const WeightsView* view = &conv->view;
  const size_t across = divide_up(view->outputs, ITEM_OUTPUTS);
  for (size_t count = 0; begin < end; begin += count) {
    const size_t index = begin / across, first = begin % across * ITEM_OUTPUTS;
    count = min_size(end - begin, across - begin % across);
    const Pixel pixel = output_pixel(&conv->window, index);
    if (!sees_padding(&conv->window, pixel)) continue;
    const Tile tile = {index, 1, first, min_size(count * ITEM_OUTPUTS, view->outputs - first)};
    float* out = conv_output_at(&bound, pixel);
    memset(out + first, 0, tile.columns * sizeof(float));
    for (size_t tap = 0; tap < window_tap_count(&conv->window); tap++) {
      const ptrdiff_t source = input_pixel(&conv->window, pixel, tap);
      if (source < 0) continue;
      const ptrdiff_t corner = view_tap_offset(view, tap) + (ptrdiff_t)first * view->output_stride;
      add_tap(view, bound.in + (size_t)source * view->inputs, filter + corner, tile.columns,
              out + first);
    }
    epilogue_run(&bound.epilogue, tile, out, view->outputs);
  }
}

void border_fallback_prepare(StepBuilder* step, const Conv* conv, Buffer filter_is_not_finite) {
  step->condition = (Condition){filter_is_not_finite, true};
  step_add(
      step, compute_border, STEP_KEEP(step, *conv),
      window_output_pixels(&conv->window) * divide_up(conv->view.outputs, ITEM_OUTPUTS),
      (uint64_t)view_depth(&conv->view) * min_size(conv->view.outputs, ITEM_OUTPUTS) / LANES + 1);
  step->condition = (Condition){0};
}
