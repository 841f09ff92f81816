/* The rule that finds layer norms and RMS norms, from their last product back to their input. A
 * gain and an offset that come after that product are left to become the norm's epilogue. */

#include "ir/fused.h"
#include "kernels/elementwise/broadcast.h"
#include "planner/rules.h"

/* Longer rows are better shared among threads, as the separate ops do. */
enum { LONGEST_ROW = 16384 };

/* What has been found so far. */
typedef struct {
  Graph* graph;
  size_t size, length; /* Of the result, and of its rows. */
  const Operand *x, *gain, *offset;
  NormOrder order;
  bool centers;
  float epsilon;
} Norm;

/* Whether an input has one value for each run of its node's result, or one for each place in a run.
 * Returns the length of a run, or else 0. */
static size_t run_of(const Node* node, size_t input, bool is_per_run) {
  Broadcast broadcast;
  broadcast_init(&broadcast, &node->inputs[input], node->outputs);
  const bool fits = broadcast.rank <= 2 && (broadcast.axes[0].stride == 0) == is_per_run;
  return fits ? broadcast.axes[0].size : 0;
}

/* The node that makes an input, if that is of the result's size or has one value for each run.
 * Reshapes change neither, so a chain of such inputs that ends at a mean has a value for each row.
 */
static const Node* maker(const Norm* norm, const Node* node, size_t input) {
  const Operand* operand = &node->inputs[input];
  const Step* step = norm->graph->values[operand->buffer.slot].producer;
  if (step == NULL || step->node->outputs->dtype != operand->dtype) return NULL;
  return operand->size == node->outputs->size || run_of(node, input, true) ? step->node : NULL;
}

static bool is(const Node* node, Function function) {
  return node != NULL && node->op == OP_elementwise && function_of(node) == function;
}

static bool has_scalar(const Norm* norm, const Node* node, size_t input, float wanted) {
  float value = 0;
  return known_scalar(norm->graph, &node->inputs[input], &value) && value == wanted;
}

static bool is_power(const Norm* norm, const Node* node, float exponent) {
  return is(node, FUNCTION_pow) && has_scalar(norm, node, 1, exponent);
}

static bool same_value(const Operand* a, const Operand* b) {
  return a->buffer.slot == b->buffer.slot;
}

/* If a node takes the mean of each row of a tensor of the result's size, returns their length. */
static size_t averaged_length(const Norm* norm, const Node* node) {
  if (node == NULL || node->op != OP_reduce || node->inputs->size != norm->size) return 0;
  const ReduceParams* params = PARAMS(node, ReduceParams);
  if (params->reduction != REDUCTION_MEAN || params->axes == 0) return 0;
  const size_t length = norm->size / node->outputs->size;
  const int32_t first_axis = __builtin_ctz(params->axes);
  if (first_axis >= node->inputs->rank) return 0;
  return dims_product(node->inputs, first_axis, node->inputs->rank) == length ? length : 0;
}

static bool is_mean_of(const Norm* norm, const Node* mean, const Operand* x) {
  return averaged_length(norm, mean) == norm->length && same_value(mean->inputs, x);
}

/* Whether a node's first two inputs are a tensor and the means of its rows. */
static bool reads_mean(const Norm* norm, const Node* node) {
  return is_mean_of(norm, maker(norm, node, 1), node->inputs);
}

static bool subtracts_mean(const Norm* norm, const Node* node) {
  return is(node, FUNCTION_subtract) && reads_mean(norm, node);
}

/* mean((x - mean(x))^2), or mean(x^2). Sets x, `centers` and the length. */
static bool find_variance(Norm* norm, const Node* mean) {
  norm->length = averaged_length(norm, mean);
  if (norm->length < SHORTEST_NORM_ROW || norm->length > LONGEST_ROW) return false;
  const Step* producer = producer_of(norm->graph, mean->inputs, OP_elementwise);
  if (producer == NULL) return false;
  const Node* square = producer->node;
  norm->x = square->inputs;
  norm->centers = true;
  if (is(square, FUNCTION_squared_difference)) return reads_mean(norm, square);
  const bool is_product = is(square, FUNCTION_multiply) && same_value(norm->x, norm->x + 1);
  if (!is_product && !is(square, FUNCTION_square) && !is_power(norm, square, 2)) return false;
  if (norm->x->size != norm->size) return false;
  const Node* difference = maker(norm, square, 0);
  norm->centers = subtracts_mean(norm, difference);
  if (norm->centers) norm->x = difference->inputs;
  return true;
}

/* The variance, plus an epsilon if there is one. */
static bool find_padded_variance(Norm* norm, const Node* node) {
  norm->epsilon = 0;
  if (is(node, FUNCTION_shift)) {
    norm->epsilon = instruction_of(node).constants[0].f32;
    return find_variance(norm, maker(norm, node, 0));
  }
  if (!is(node, FUNCTION_add)) return find_variance(norm, node);
  for (size_t side = 0; side < 2; side++) {
    if (find_variance(norm, maker(norm, node, side))) {
      return known_scalar(norm->graph, &node->inputs[1 - side], &norm->epsilon);
    }
  }
  return false;
}

static bool find_deviation(Norm* norm, const Node* node) {
  if (is(node, FUNCTION_sqrt)) return find_padded_variance(norm, maker(norm, node, 0));
  return is(node, FUNCTION_pow) && find_padded_variance(norm, maker(norm, node, 0)) &&
         is_power(norm, node, 0.5f);
}

/* One over the deviation. */
static bool find_inverse(Norm* norm, const Node* node) {
  if (is(node, FUNCTION_reciprocal)) return find_deviation(norm, maker(norm, node, 0));
  if (is(node, FUNCTION_divide)) {
    return find_deviation(norm, maker(norm, node, 1)) && has_scalar(norm, node, 0, 1);
  }
  if (is(node, FUNCTION_rsqrt)) return find_padded_variance(norm, maker(norm, node, 0));
  return is(node, FUNCTION_pow) && find_padded_variance(norm, maker(norm, node, 0)) &&
         is_power(norm, node, -0.5f);
}

/* Whether a node of the result's size divides its other input by the deviation, which comes from
 * input `side`. The reciprocal of a square root never overflows, so a product can stand for that.
 */
static bool find_scaling(Norm* norm, const Node* node, size_t side) {
  const bool divides = is(node, FUNCTION_divide), pads = is(node, FUNCTION_divide_by_deviation);
  if (!is(node, FUNCTION_multiply) && !(side == 1 && (divides || pads))) return false;
  if (node->outputs->size != norm->size || !is_private(norm->graph, &node->inputs[side], 1)) {
    return false;
  }
  const Node* source = maker(norm, node, side);
  if (!pads) return divides ? find_deviation(norm, source) : find_inverse(norm, source);
  norm->epsilon = instruction_of(node).constants[0].f32;
  return find_variance(norm, source);
}

/* An input that has a value for each column, or NULL. */
static const Operand* per_column(const Norm* norm, const Node* node, size_t input) {
  const Operand* operand = &node->inputs[input];
  return operand->size == norm->length && run_of(node, input, false) == norm->length ? operand
                                                                                     : NULL;
}

/* The inverse, perhaps times a gain. */
static bool find_factor(Norm* norm, const Node* node) {
  for (size_t side = 0; side < 2; side++) {
    norm->gain = find_scaling(norm, node, side) ? per_column(norm, node, 1 - side) : NULL;
    if (norm->gain != NULL) return true;
  }
  return find_inverse(norm, node);
}

/* Whether an input is what the variance is the mean square of. */
static bool is_centered(const Norm* norm, const Node* node, size_t input) {
  if (!norm->centers) return same_value(&node->inputs[input], norm->x);
  const Node* difference = maker(norm, node, input);
  return subtracts_mean(norm, difference) && same_value(difference->inputs, norm->x);
}

/* centered / deviation, (gain * centered) / deviation, or centered * factor. */
static bool find_product(Norm* norm, const Node* node, size_t side) {
  if (find_scaling(norm, node, side)) {
    if (is_centered(norm, node, 1 - side)) return true;
    const Node* gained = maker(norm, node, 1 - side);
    norm->order = NORM_GAINS_FIRST;
    for (size_t at = 0; at < 2 && is(gained, FUNCTION_multiply); at++) {
      norm->gain = per_column(norm, gained, at);
      if (norm->gain != NULL && is_centered(norm, gained, 1 - at)) return true;
    }
    return false;
  }
  return is(node, FUNCTION_multiply) && find_factor(norm, maker(norm, node, side)) &&
         is_centered(norm, node, 1 - side);
}

/* x * factor + (offset - mean * factor), as TensorFlow's batch_normalization writes it. */
static bool find_folded_mean(Norm* norm, const Node* sum, size_t side) {
  const Node* shift = maker(norm, sum, side);
  if (!is(shift, FUNCTION_subtract)) return false;
  const Node *of_x = maker(norm, sum, 1 - side), *of_mean = maker(norm, shift, 1);
  if (!is(of_x, FUNCTION_multiply) || !is(of_mean, FUNCTION_multiply)) return false;
  norm->order = NORM_FOLDS_MEAN;
  for (size_t sides = 0; sides < 4; sides++) {
    const size_t in_x = sides % 2, in_mean = sides / 2;
    const Node* factor = maker(norm, of_x, in_x);
    if (factor == maker(norm, of_mean, in_mean) && find_factor(norm, factor) && norm->centers &&
        same_value(&of_x->inputs[1 - in_x], norm->x) &&
        is_mean_of(norm, maker(norm, of_mean, 1 - in_mean), norm->x)) {
      norm->offset = per_column(norm, shift, 0);
      return norm->offset != NULL && shift->outputs->size == norm->size;
    }
  }
  return false;
}

/* (x - mean) * factor + offset, as tf.batchNorm records it. */
static bool find_normalize(Norm* norm, const Node* node) {
  if (!find_factor(norm, maker(norm, node, 2))) return false;
  norm->offset = per_column(norm, node, 3);
  return norm->offset != NULL && norm->centers && same_value(node->inputs, norm->x) &&
         reads_mean(norm, node);
}

static bool find_norm(Norm* norm, const Node* node, size_t side) {
  if (is(node, FUNCTION_add)) return find_folded_mean(norm, node, side);
  return is(node, FUNCTION_normalize) ? find_normalize(norm, node) : find_product(norm, node, side);
}

bool fuse_norm(Graph* graph, Step* step) {
  Node* node = step->node;
  Operand* out = node->outputs;
  if (node->op != OP_elementwise || out->size == 0) return false;
  for (size_t side = 0; side < 2; side++) {
    Norm norm = {.graph = graph, .size = out->size};
    if (!find_norm(&norm, node, side)) continue;
    NormParams* params = graph_take(graph, sizeof *params);
    *params = (NormParams){.order = norm.order, .epsilon = norm.epsilon};
    Operand inputs[3] = {*norm.x};
    int32_t count = 1;
    if (norm.gain != NULL) inputs[params->gain = count++] = *norm.gain;
    if (norm.offset != NULL) inputs[params->offset = count++] = *norm.offset;
    replace_inputs(graph, node, inputs, count);
    node->op = norm.centers ? OP_layer_norm : OP_rms_norm;
    node->params = (const int32_t*)params;
    node->param_count = PARAM_WORDS(NormParams);
    if (channels_of(out) != norm.length) {
      int32_t* dims = new_dims(graph, out, 2);
      dims[0] = (int32_t)(norm.size / norm.length);
      dims[1] = (int32_t)norm.length;
    }
    return true;
  }
  return false;
}
