/* Winograd's convolution, in two dimensions or down the rows only. */
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/conv/winograd_transforms.h"
#include "kernels/paths.h"

/* Whether the filter is 3 or 5 rows high, at stride 1 down the rows of a 2-D image. */
static inline bool winograd_fits_height(const Conv* conv) {
  const WindowAxis* depth = &conv->window.axes[DEPTH];
  const WindowAxis* height = &conv->window.axes[HEIGHT];
  return depth->size == 1 && depth->in == 1 && depth->out == 1 && depth->pad == 0 &&
         (height->size == 3 || height->size == 5) && height->stride == 1 && height->dilation == 1 &&
         view_depth(&conv->view) != 0;
}

/* Turns a count of cycles into the path's cost. Transformed weights are two to four times larger
 * than the filter, so there must be enough pixels to pay for reading them. The method also rounds
 * a little worse, so it has to win by a fifth. */
static inline uint64_t winograd_cost(const Conv* conv, uint64_t weights, uint64_t cycles) {
  enum { FEWEST_PIXELS = 144, MOST_WEIGHTS = 3 << 20 };
  const bool pays = window_output_pixels(&conv->window) >= FEWEST_PIXELS && weights <= MOST_WEIGHTS;
  return pays ? cycles + cycles / 4 + conv->packing_cycles : NEVER_QUICKEST;
}

/* Both forms spread a NaN or an infinity over a whole tile. A range that meets one sets a flag, and
 * this fallback then makes the output again. */
static inline void winograd_fallback_prepare(StepBuilder* step, const Conv* conv, Buffer flag) {
  step->condition = (Condition){flag, true};
  igemm_prepare(step, conv);
  step->condition = (Condition){0};
}

static inline TileOutput tile_output_of(const BoundConv* bound) {
  const Conv* conv = bound->conv;
  return (TileOutput){&bound->epilogue.channel_ops, conv->view.outputs, conv->out_strides[WIDTH],
                      conv->out_strides[HEIGHT]};
}

/* Runs the epilogue's program over a rectangle of output pixels. */
static inline void run_program_on_patch(const BoundConv* bound, Pixel corner, size_t rows,
                                        size_t columns) {
  const Conv* conv = bound->conv;
  const WindowAxis* axes = conv->window.axes;
  for (size_t y = 0; y < rows && bound->epilogue.program != NULL; y++, corner.at[HEIGHT]++) {
    const size_t row = corner.image * axes[HEIGHT].out + corner.at[HEIGHT];
    const Tile tile = {row * axes[WIDTH].out + corner.at[WIDTH], columns, 0, conv->view.outputs};
    epilogue_run_program(&bound->epilogue, tile, conv_output_at(bound, corner),
                         conv->out_strides[WIDTH]);
  }
}
