/* The depthwise loops that keep a span of several neighbouring pixels in registers. */
#pragma once

#include "kernels/depthwise/row.h"

/* In a span. Their sums, a row of weights and an input must fit V8's fifteen vector registers. */
enum { MOST_PIXELS = 8 };

/* Decides how the loops take the row's window. */
void choose_spans(StepBuilder* step, DepthwiseRow* row);

/* Whether those loops can leave out the window's padding at full speed. */
bool can_skip_padding(const DepthwiseRow* row);

/* Computes the row's `whole` pixels, from at least one row of input. `out` points at pixel 0. */
void depthwise_pixels(const DepthwiseRow* row, float* out);
