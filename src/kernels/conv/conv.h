/* Dense convolution in two or three dimensions, channels last. */
#pragma once

#include "kernels/gemm/tiles.h"

/* A convolution to compute: a conv node, or one phase of a transposed convolution. */
typedef struct {
  Window window;
  const Operand* filter;
  WeightsView view;
  Buffer in, out;
  EpiloguePlan epilogue;
  /* Floats between neighbours of the output in each spatial axis, and between images. */
  size_t out_strides[WINDOW_AXES], image_stride;
  uint64_t packing_cycles; /* What a packed filter adds to the cost of each run. */
} Conv;

/* Its addresses in one run. */
typedef struct {
  const Conv* conv;
  const float* in;
  float* out;
  Epilogue epilogue;
} BoundConv;

static inline BoundConv conv_bind(const Task* task, const Conv* conv) {
  return (BoundConv){conv, buffer_data(task, conv->in), buffer_data(task, conv->out),
                     epilogue_bind(task, &conv->epilogue)};
}

/* Checks a convolution's three tensors and its window, whichever of them the node computes. With
 * `depthwise`, the filter's last axis multiplies the channels. */
Status conv_shapes_check(const Node* node, const Operand* x, const Operand* filter,
                         const Operand* y, bool depthwise);

/* Sets the strides of an output that has the window's shape and `pixel_stride` floats a pixel. */
void conv_set_strides(Conv* conv, size_t pixel_stride);

/* Whether all output pixels lie at one stride, as the rows of a matrix do. */
bool conv_output_is_even(const Conv* conv);

/* Its matrices are the runs of output pixels that lie at an even stride. */
TileGrid conv_tile_grid(const Conv* conv, const Gemm* gemm);

/* Takes the best of the paths below. */
void conv_take_path(StepBuilder* step, const Conv* conv);

/* The columns of conv.c's table. Each takes a Conv. */
uint64_t igemm_cycles(const void* problem, const Engine* engine);
void igemm_prepare(StepBuilder* step, const void* problem);

bool pointwise_applies(const void* problem);
uint64_t pointwise_cycles(const void* problem, const Engine* engine);
void pointwise_prepare(StepBuilder* step, const void* problem);

bool streamed_conv_applies(const void* problem);
uint64_t streamed_conv_cycles(const void* problem, const Engine* engine);
void streamed_conv_prepare(StepBuilder* step, const void* problem);

bool winograd_applies(const void* problem);
uint64_t winograd_cycles(const void* problem, const Engine* engine);
void winograd_prepare(StepBuilder* step, const void* problem);

bool winograd_rows_applies(const void* problem);
uint64_t winograd_rows_cycles(const void* problem, const Engine* engine);
void winograd_rows_prepare(StepBuilder* step, const void* problem);

/* An output pixel. Pixels are numbered in row-major order. */
typedef struct {
  size_t image;
  int32_t at[WINDOW_AXES];
} Pixel;

static inline Pixel output_pixel(const Window* window, size_t index) {
  Pixel pixel;
  for (size_t axis = WINDOW_AXES; axis-- > 0; index /= window->axes[axis].out) {
    pixel.at[axis] = (int32_t)(index % window->axes[axis].out);
  }
  pixel.image = index;
  return pixel;
}

static inline float* conv_output_at(const BoundConv* bound, Pixel pixel) {
  const Conv* conv = bound->conv;
  float* out = bound->out + pixel.image * conv->image_stride;
  for (size_t axis = 0; axis < WINDOW_AXES; axis++) out += pixel.at[axis] * conv->out_strides[axis];
  return out;
}

/* The number of the input pixel that a tap sees from an output pixel, or -1 for padding. */
static inline ptrdiff_t input_pixel(const Window* window, Pixel pixel, size_t tap) {
  size_t index = 0;
  size_t stride = 1;
  for (size_t i = WINDOW_AXES; i-- > 0; tap /= window->axes[i].size) {
    const WindowAxis* axis = &window->axes[i];
    const int32_t at =
        window_origin(axis, pixel.at[i]) + (int32_t)(tap % axis->size) * axis->dilation;
    if (at < 0 || at >= axis->in) return -1;
    index += at * stride;
    stride *= axis->in;
  }
  return (ptrdiff_t)(index + pixel.image * stride);
}
