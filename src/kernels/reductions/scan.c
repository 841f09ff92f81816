/* scan(x): running sums or products, of float32 or int32. */
#include <string.h>

#include "kernels/reductions/reduce.h"

enum { STRIP_COLUMNS = 256 };

Status scan_check(const Node* node) {
  const Operand *x = node->inputs, *out = node->outputs;
  WELL_FORMED(HAS_PARAMS(node, ScanParams) && out->dtype == x->dtype && same_shape(x, out));
  return check_axis(x, PARAMS(node, ScanParams)->axis);
}

/* `length` rows of `width` neighbouring columns. A negative step between rows wraps around. */
typedef struct {
  const void* from;
  void* to;
  size_t first, step, length, width;
  bool exclusive;
  const double* totals_before; /* Room of 8 bytes for each column's total, or NULL. */
  double* totals_after;
} Strip;

/* A single column keeps its total in a register. */
// NOLINTBEGIN(bugprone-macro-parentheses): Value is a type.
#define DEFINE_SCAN(name, Value, Total, start, operator)                                 \
  ALWAYS_INLINE void name##_columns(Strip strip, size_t width) {                         \
    Total totals[STRIP_COLUMNS];                                                         \
    for (size_t column = 0; column < width; column++) totals[column] = start;            \
    if (strip.totals_before) memcpy(totals, strip.totals_before, width * sizeof(Total)); \
    for (size_t at = strip.first; strip.length > 0; strip.length--, at += strip.step) {  \
      const Value* restrict from = (const Value*)strip.from + at;                        \
      Value* restrict to = (Value*)strip.to + at;                                        \
      for (size_t column = 0; column < width; column++) {                                \
        const Total before = totals[column];                                             \
        totals[column] = before operator from[column];                                   \
        to[column] = strip.exclusive ? before : totals[column];                          \
      }                                                                                  \
    }                                                                                    \
    if (strip.totals_after) memcpy(strip.totals_after, totals, width * sizeof(Total));   \
  }                                                                                      \
  static void name(const Strip* strip) {                                                 \
    if (strip->width == 1) {                                                             \
      name##_columns(*strip, 1);                                                         \
    } else {                                                                             \
      name##_columns(*strip, strip->width);                                              \
    }                                                                                    \
  }
// NOLINTEND(bugprone-macro-parentheses)

/* A long sum in float32 would drift. */
DEFINE_SCAN(float_sums, float, double, 0, +)
DEFINE_SCAN(float_products, float, float, 1, *)
DEFINE_SCAN(int_sums, uint32_t, uint32_t, 0, +)
DEFINE_SCAN(int_products, uint32_t, uint32_t, 1, *)

typedef struct {
  void (*loop)(const Strip* strip);
  AxisView view;
  Buffer totals; /* Between rounds. */
} Scan;

static void scan_strips(const Task* task, size_t begin, size_t end) {
  const Scan* scan = task->args;
  const ScanParams* params = PARAMS(task->node, ScanParams);
  const AxisView view = scan->view;
  const size_t strips = divide_up(view.inner, STRIP_COLUMNS);
  const Interval part = round_part(task, view.length);
  for (size_t item = begin; item < end; item++) {
    const size_t column = item % strips * STRIP_COLUMNS;
    const size_t row =
        item / strips * view.length + (params->reverse ? view.length - 1 - part.begin : part.begin);
    const size_t total = task->rounds > 1 ? item / strips * view.inner + column : 0;
    double* totals = (double*)buffer_data(task, scan->totals) + total;
    scan->loop(&(Strip){
        .from = input_data(task, 0),
        .to = output_data(task, 0),
        .first = row * view.inner + column,
        .step = params->reverse ? -view.inner : view.inner,
        .length = part.end - part.begin,
        .width = min_size(STRIP_COLUMNS, view.inner - column),
        .exclusive = params->exclusive,
        .totals_before = task->round != 0 ? totals : NULL,
        .totals_after = is_last_round(task) ? NULL : totals,
    });
  }
}

void scan_prepare(StepBuilder* step, const Node* node) {
  static void (*const loops[2][2])(const Strip*) = {{int_sums, int_products},
                                                    {float_sums, float_products}};
  const ScanParams* params = PARAMS(node, ScanParams);
  const AxisView view = axis_view(node->inputs, params->axis);
  const uint64_t cycles = (uint64_t)view.length * min_size(view.inner, STRIP_COLUMNS) * 2;
  const uint64_t carried = step_parts(step, cycles) > 1 ? view.outer * view.inner : 0;
  const Scan scan = {loops[node->inputs->dtype == TFX_FLOAT32][params->multiplies != 0], view,
                     step_scratch(step, carried * sizeof(double))};
  step_add_rounds(step, scan_strips, STEP_KEEP(step, scan),
                  view.outer * divide_up(view.inner, STRIP_COLUMNS), cycles);
}
