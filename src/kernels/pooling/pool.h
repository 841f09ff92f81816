/* The walk over pooling windows, in runs of pixels that see the same taps. */
#pragma once

#include "ir/window.h"
#include "kernels/kernels.h"

/* Neighbouring output pixels whose windows are clipped alike. Offsets count elements. */
typedef struct {
  size_t image;   /* The offset of the input image. */
  size_t in, out; /* The offsets of the first pixel's first tap, and of its result. */
  size_t pixels;
  size_t in_step;  /* From one pixel's window to the next. */
  size_t channels; /* Also the step in the output. */
  size_t tap_count;
  const uint32_t* taps;        /* From `in`, in row-major order. Padding has no tap. */
  const uint32_t* filter_taps; /* The same taps in a [window..., channels] filter. */
} PoolRun;

/* At stride 1 a run is one long pixel, which fills the vectors however few the channels are. */
static inline PoolRun merged_run(PoolRun run) {
  if (run.in_step == run.channels) {
    run.channels *= run.pixels;
    run.pixels = 1;
  }
  return run;
}

typedef void PoolLoop(const Task* task, const PoolRun* run);

/* The args of a walk. A kernel that needs more puts this first in its own. */
typedef struct {
  PoolLoop* loop;
  Buffer in, out;
  Window window;
  size_t channels;
  size_t strip_pixels; /* An item is this many pixels of one output row. */
  ThreadBuffer taps, filter_taps;
} Pool;

static inline const MaxPoolArgmaxParams* argmax_params(const Node* node) {
  return (const void*)(node->params + window_param_count(node->inputs));
}

/* window_check, and that `in` and `out` agree in dtype and channels. */
Status pool_check(const Node* node, const Operand* in, const Operand* out, size_t extra_params);

Pool pool_of(const Node* node, const Operand* in, const Operand* out);

/* The most taps that any window has inside the input. */
size_t pool_most_taps(const Pool* pool);

/* Estimates the cycles of a loop from those that it takes to start a pixel, and for each vector of
 * a pixel's channels. */
uint64_t pool_cycles(const Pool* pool, float pixel_cycles, float vector_cycles);

/* Adds a stage that calls `loop` on every output pixel. Its args are the `bytes` at `pool`. */
void pool_add_walk(StepBuilder* step, Pool* pool, size_t bytes, PoolLoop* loop);

/* The same for a mean or a maximum without a filter, in a loop that can pause within a window. */
void pool_add_huge_windows(StepBuilder* step, const Pool* pool);
