/* Binary search: in sorted sequences, and in cumulative probabilities. */
#include <math.h>

#include "kernels/kernels.h"
#include "kernels/scalars.h"

enum { SEARCH_CYCLES = 100 };

/* How many of the row's elements are below the value, or with `inclusive` at most the value.
 * No branch depends on a comparison, since none could be predicted. */
static int32_t count_below(Operand sorted, size_t start, size_t length, double value,
                           bool inclusive) {
  size_t low = 0;
  for (size_t left = length; left > 0; left /= 2) {
    const double element = real_at(&sorted, start + low + (left - 1) / 2);
    const size_t is_below = inclusive ? element <= value : element < value;
    low += -is_below & (left + 1) / 2;
  }
  return (int32_t)low;
}

/* Both ops take a matrix and queries with as many rows, and answer each query with an int32. */
static Status queries_check(const Node* node) {
  const Operand* table = &node->inputs[0];
  const Operand* queries = &node->inputs[1];
  WELL_FORMED(is_real(table) && table->rank == 2 && is_real(queries) && queries->rank == 2);
  WELL_FORMED(node->outputs[0].dtype == TFX_INT32 && same_shape(&node->outputs[0], queries));
  REQUIRE(table->dims[0] == queries->dims[0], "the leading dimensions differ: %d and %d",
          table->dims[0], queries->dims[0]);
  return TFX_OK;
}

/* search_sorted: sequences [rows, length], values [rows, count] -> positions [rows, count]. */
Status search_sorted_check(const Node* node) {
  WELL_FORMED(HAS_PARAMS(node, SearchSortedParams));
  return queries_check(node);
}

static void search_values(const Task* task, size_t begin, size_t end) {
  const Operand sorted = bound_input(task, 0), values = bound_input(task, 1);
  const bool inclusive = PARAMS(task->node, SearchSortedParams)->goes_after_equals;
  const size_t length = sorted.dims[1];
  int32_t* out = output_data(task, 0);
  for (size_t i = begin; i < end; i++) {
    const size_t row = i / values.dims[1];
    out[i] = count_below(sorted, row * length, length, real_at(&values, i), inclusive);
  }
}

void search_sorted_prepare(StepBuilder* step, const Node* node) {
  step_add(step, search_values, NULL, node->outputs[0].size, SEARCH_CYCLES);
}

/* multinomial: probabilities [rows, outcomes], uniform draws [rows, count] -> [rows, count]. */
Status multinomial_check(const Node* node) {
  WELL_FORMED(HAS_PARAMS(node, MultinomialParams));
  TRY(queries_check(node));
  REQUIRE(node->inputs[0].dims[1] > 0, "there must be at least one outcome");
  return TFX_OK;
}

typedef struct {
  Buffer totals; /* The cumulative probabilities. */
  Buffer exact;  /* Each row's latest, in float64. */
} Cumulative;

static void add_up_rows(const Task* task, size_t begin, size_t end) {
  const Cumulative* job = task->args;
  const Operand probabilities = bound_input(task, 0);
  const size_t outcomes = probabilities.dims[1];
  const Interval part = round_part(task, outcomes);
  float* totals = buffer_data(task, job->totals);
  double* exact = buffer_data(task, job->exact);
  for (size_t row = begin; row < end; row++) {
    double total = task->round == 0 ? 0 : exact[row];
    for (size_t i = row * outcomes + part.begin; i < row * outcomes + part.end; i++) {
      totals[i] = (float)(total += real_at(&probabilities, i));
    }
    exact[row] = total;
  }
}

static void draw(const Task* task, size_t begin, size_t end) {
  const Operand draws = bound_input(task, 1);
  const bool adds_up_to_one = PARAMS(task->node, MultinomialParams)->adds_up_to_one;
  const size_t outcomes = task->node->inputs[0].dims[1];
  float* totals = buffer_data(task, ((const Cumulative*)task->args)->totals);
  const Operand sorted = {.data = totals, .dtype = TFX_FLOAT32};
  int32_t* out = output_data(task, 0);
  /* A draw that rounded up to 1 must not reach a last outcome of no weight. */
  const double highest_draw = 1 - 0x1p-30;
  for (size_t i = begin; i < end; i++) {
    const size_t start = i / draws.dims[1] * outcomes;
    const double certainty = adds_up_to_one ? totals[start + outcomes - 1] : 1;
    const double point = fmin(real_at(&draws, i), highest_draw) * certainty;
    out[i] = count_below(sorted, start, outcomes - 1, point, true);
  }
}

void multinomial_prepare(StepBuilder* step, const Node* node) {
  const Operand* probabilities = &node->inputs[0];
  const uint64_t rows = probabilities->dims[0], outcomes = probabilities->dims[1];
  const Cumulative job = {step_scratch(step, rows * outcomes * sizeof(float)),
                          step_scratch(step, rows * sizeof(double))};
  const void* args = STEP_KEEP(step, job);
  step_add_rounds(step, add_up_rows, args, rows, 4 * outcomes);
  step_add(step, draw, args, node->outputs->size, SEARCH_CYCLES);
}
