/* conv_filter_gradient: x and dy of a conv give the gradient of its filter.
 *
 * For a block of pixels, the transposed gradient is dy transposed times the patches of x. Threads
 * split the filter, not the pixels, so that sums are made in the same order on every run. Each
 * stage adds the share of one slab of pixels, which keeps its items short. */
#include <string.h>

#include "kernels/add_scaled.h"
#include "kernels/conv/conv.h"
#include "kernels/finite.h"
#include "kernels/kernels.h"
#include "kernels/registers.h"

/* Pixels in a block, and rows of the filter whose patches are packed together. */
enum { BLOCK = 248, STRIP = 64 };

/* Each range transposes dy for itself, so a slab is short enough for it to take this many panels.
 */
enum { RANGE_PANELS = 16 };

typedef struct {
  Window window;
  size_t first_pixel, end_pixel; /* Of the stage's slab. */
  size_t inputs, outputs, depth;
  Gemm gemm;
  ThreadBuffer patches, dy_rows, sums, addend;
} Job;

Status conv_filter_gradient_check(const Node* node) {
  return conv_shapes_check(node, &node->inputs[0], node->outputs, &node->inputs[1], false);
}

/* Copies channels of what one tap sees from each pixel into columns of a wide panel. */
static void pack_tap(const Job* job, const float* in, size_t first_pixel, size_t pixels, size_t tap,
                     size_t channel, size_t channels, float* to) {
  const WindowAxis* width = &job->window.axes[WIDTH];
  const int32_t shift = (int32_t)(tap % width->size) * width->dilation;
  /* Seen through a window one pixel wide, the tap gives the start of its input row. */
  Window rows = job->window;
  rows.axes[WIDTH] = (WindowAxis){1, width->out, 1, 0, 1, 0};
  for (size_t done = 0; done < pixels;) {
    const Pixel pixel = output_pixel(&job->window, first_pixel + done);
    const size_t count = min_size(pixels - done, width->out - pixel.at[WIDTH]);
    const ptrdiff_t row = input_pixel(&rows, pixel, tap / width->size);
    const size_t row_length = row < 0 ? 0 : width->in;
    size_t x = window_origin(width, pixel.at[WIDTH]) + shift;
    for (size_t i = 0; i < count; i++, x += width->stride, to += NR) {
      const size_t source = (row * row_length + x) * job->inputs + channel;
      for (size_t lane = 0; lane < channels; lane += LANES) {
        const v128_t values =
            x < row_length ? wasm_v128_load(in + source + lane) : wasm_f32x4_splat(0);
        simd_store_some(to + lane, values, channels - lane);
      }
    }
    done += count;
  }
}

/* Fills `packed` with rows [first, first + columns) of the filter, as seen from some pixels. */
static void pack_patches(const Job* job, const float* in, size_t first_pixel, size_t first,
                         PackedWeights packed) {
  const size_t count = packed.columns;
  for (size_t done = 0; done < count;) {
    const size_t lane = done % NR;
    if (lane == 0) {
      const size_t cleared = count - done < NR ? panel_floats(packed) : NR;
      memset(panel_at(packed, done), 0, cleared * sizeof(float));
    }
    const size_t channel = (first + done) % job->inputs;
    const size_t channels = min_size(min_size(NR - lane, count - done), job->inputs - channel);
    pack_tap(job, in, first_pixel, packed.depth, (first + done) / job->inputs, channel, channels,
             packed_at(packed, 0, done));
    done += channels;
  }
}

static void run_panels(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const size_t outputs = job->outputs, last = min_size(end * NR, job->depth);
  const float* dy = input_data(task, 1);
  float *dy_rows = thread_data(task, job->dy_rows), *sums = thread_data(task, job->sums);
  float* addend = thread_data(task, job->addend);
  Gemm gemm = job->gemm;
  gemm.weights.values = thread_data(task, job->patches);
  for (size_t pixel = job->first_pixel; pixel < job->end_pixel; pixel += gemm.weights.depth) {
    /* The last two blocks share what is left, so that none is too short for the microkernel. */
    gemm.weights.depth = even_piece(job->end_pixel - pixel, BLOCK);
    transpose_floats(dy + pixel * outputs, outputs, gemm.weights.depth, outputs, dy_rows, BLOCK);
    for (size_t first = begin * NR; first < last; first += STRIP) {
      const size_t count = gemm.weights.columns = min_size(STRIP, last - first);
      pack_patches(job, input_data(task, 0), pixel, first, gemm.weights);
      gemm_multiply(&gemm, NULL, (Tile){0, outputs, 0, count},
                    (GemmRows){dy_rows, BLOCK, sums, STRIP});
      transpose_floats(sums, STRIP, outputs, count, addend, outputs);
      float* out = (float*)output_data(task, 0) + first * outputs;
      for (size_t i = 0; i < count * outputs; i++) out[i] += addend[i];
    }
  }
}

/* The fallback for a dy that is not finite, which the zeros in the patches would turn into NaN for
 * taps that see only padding. */
static void run_rows_without_padding(const Task* task, size_t begin, size_t end) {
  const Job* job = task->args;
  const float *x = input_data(task, 0), *dy = input_data(task, 1);
  for (size_t row = begin; row < end; row++) {
    float* out = (float*)output_data(task, 0) + row * job->outputs;
    for (size_t pixel = job->first_pixel; pixel < job->end_pixel; pixel++) {
      const Pixel at = output_pixel(&job->window, pixel);
      const ptrdiff_t source = input_pixel(&job->window, at, row / job->inputs);
      if (source < 0) continue;
      add_scaled(out, dy + pixel * job->outputs, x[source * job->inputs + row % job->inputs],
                 job->outputs);
    }
  }
}

void conv_filter_gradient_prepare(StepBuilder* step, const Node* node) {
  const Operand *x = &node->inputs[0], *dy = &node->inputs[1];
  Job job = {
      .window = window_of(node, x, dy), .inputs = channels_of(x), .outputs = channels_of(dy)};
  const size_t pixels = window_output_pixels(&job.window);
  job.depth = node->outputs->size / job.outputs;
  job.gemm = gemm_choose(step, (GemmShape){min_size(pixels, BLOCK), STRIP, 1});
  const uint64_t column_bytes = (uint64_t)job.outputs * sizeof(float);
  job.patches = step_thread_scratch(step, packed_floats(job.gemm.weights) * sizeof(float));
  job.dy_rows = step_thread_scratch(step, BLOCK * column_bytes);
  job.sums = step_thread_scratch(step, STRIP * column_bytes);
  job.addend = step_thread_scratch(step, STRIP * column_bytes);

  step_clear(step, node->outputs->buffer, operand_bytes(node->outputs));
  const Buffer non_finite =
      window_is_padded(&job.window) ? prepare_non_finite_flag(step, dy) : (Buffer){0};
  const size_t pixel_cycles = job.outputs + 4;
  const size_t slab = round_up(LONGEST_RANGE_CYCLES / RANGE_PANELS / pixel_cycles + 1, BLOCK);
  for (; job.end_pixel < pixels; job.first_pixel = job.end_pixel) {
    const size_t count = even_piece(pixels - job.first_pixel, slab);
    job.end_pixel += count;
    const Job* kept = STEP_KEEP(step, job);
    step->condition = (Condition){non_finite, true};
    if (non_finite.slot != NO_SLOT) {
      step_add(step, run_rows_without_padding, kept, job.depth,
               (uint64_t)count * (40 + job.outputs / LANES));
    }
    step->condition.if_set = false;
    step_add_coarse(step, run_panels, kept, divide_up(job.depth, NR),
                    (uint64_t)count * pixel_cycles);
  }
}
