/* Products of float32. They are taken in float64, as a partial one easily leaves the range of
 * float32, and so a long run cannot be cut into chunks as a sum's is. */
#include "kernels/reductions/reduce.h"

enum { STRIP_COLUMNS = 256 };

typedef struct {
  AxisView view;
  Buffer from, to;
  Buffer partial; /* The products between rounds. */
} Products;

static double product_of_row(const float* from, size_t length) {
  double even = 1, odd = 1;
  size_t at = 0;
  for (; at + 2 <= length; at += 2) {
    even *= from[at];
    odd *= from[at + 1];
  }
  return even * odd * (at < length ? from[at] : 1);
}

static void multiply_strips(const Task* task, size_t begin, size_t end) {
  const Products* job = task->args;
  const size_t inner = job->view.inner, strips = divide_up(inner, STRIP_COLUMNS);
  const Interval rows = round_part(task, job->view.length);
  double* partial = buffer_data(task, job->partial);
  float* to = buffer_data(task, job->to);
  for (size_t item = begin; item < end; item++) {
    const size_t outer = item / strips, column = item % strips * STRIP_COLUMNS;
    const size_t width = min_size(STRIP_COLUMNS, inner - column), first = outer * inner + column;
    const float* from = buffer_data(task, job->from);
    from += (outer * job->view.length + rows.begin) * inner + column;
    double products[STRIP_COLUMNS];
    products[0] = 1;
    for (size_t i = 0; i < width; i++) products[i] = task->round == 0 ? 1 : partial[first + i];
    if (inner == 1) products[0] *= product_of_row(from, rows.end - rows.begin);
    for (size_t row = rows.begin; inner != 1 && row < rows.end; row++, from += inner) {
      for (size_t i = 0; i < width; i++) products[i] *= from[i];
    }
    for (size_t i = 0; i < width; i++) {
      if (is_last_round(task)) {
        to[first + i] = (float)products[i];
      } else {
        partial[first + i] = products[i];
      }
    }
  }
}

void product_prepare(StepBuilder* step, AxisView view, Buffer from, Buffer to) {
  const uint64_t cycles = 1 + (uint64_t)view.length * min_size(view.inner, STRIP_COLUMNS);
  const uint64_t carried = step_parts(step, cycles) > 1 ? view.outer * view.inner : 0;
  const Products job = {view, from, to, step_scratch(step, carried * sizeof(double))};
  step_add_rounds(step, multiply_strips, STEP_KEEP(step, job),
                  view.outer * divide_up(view.inner, STRIP_COLUMNS), cycles);
}
