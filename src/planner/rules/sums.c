/* A batch's variance, a loss and the gradient of a scale are sums over an elementwise result. */
#include "ir/fused.h"
#include "kernels/elementwise/broadcast.h"
#include "planner/rules.h"

/* Fewer terms stay in the cache anyway. */
enum { FEWEST_TERMS = 1 << 16, FEWEST_ROWS = 32, FEWEST_COLUMNS = 4 };

/* Whether a node takes the means down the middle axis of [outer, length, inner]. */
static bool averages_columns(const Node* node, MomentsParams view) {
  const Operand* x = node->inputs;
  const ReduceParams* params = PARAMS(node, ReduceParams);
  if (params->reduction != REDUCTION_MEAN || x->size / view.length != node->outputs->size)
    return false;
  size_t inside = 1;
  for (int32_t axis = x->rank - 1; axis >= 0; inside *= x->dims[axis--]) {
    const bool is_middle =
        inside >= (size_t)view.inner && inside < (size_t)view.inner * view.length;
    if (x->dims[axis] > 1 && is_middle != ((uint32_t)params->axes >> axis & 1)) return false;
    if (inside < (size_t)view.inner && inside * x->dims[axis] > (size_t)view.inner) return false;
  }
  return true;
}

/* The node that takes the means from x, if these terms are the squares of its result. */
static const Node* centering_of(const Graph* graph, const Operand* terms) {
  const Step* square = producer_of(graph, terms, OP_elementwise);
  if (square == NULL || square->node->expression != NULL) return NULL;
  if (function_of(square->node) == FUNCTION_squared_difference) return square->node;
  if (function_of(square->node) != FUNCTION_square) return NULL;
  const Step* step = producer_of(graph, square->node->inputs, OP_elementwise);
  return step != NULL && function_of(step->node) == FUNCTION_subtract ? step->node : NULL;
}

/* The mean and the variance of a batch norm or an instance norm take one pass over x together. */
bool fuse_moments(Graph* graph, Step* step) {
  const Node* variance = step->node;
  const size_t size = variance->op == OP_reduce ? variance->inputs->size : 0;
  const Node* centering = size >= FEWEST_TERMS ? centering_of(graph, variance->inputs) : NULL;
  if (centering == NULL || centering->inputs->size != size) return false;
  Step* mean = producer_of(graph, &centering->inputs[1], OP_reduce);
  if (mean == NULL || mean->node->inputs->buffer.slot != centering->inputs->buffer.slot)
    return false;

  Broadcast means;
  broadcast_init(&means, &centering->inputs[1], centering->outputs);
  if (means.rank < 2 || means.rank > 3 || means.axes[1].stride != 0) return false;
  const MomentsParams view = {(int32_t)means.axes[1].size, (int32_t)means.axes[0].size};
  if (view.length < FEWEST_ROWS || view.inner < FEWEST_COLUMNS) return false;
  if (!averages_columns(mean->node, view) || !averages_columns(variance, view)) return false;

  Node* node = mean->node;
  Operand* outputs = graph_take(graph, 2 * sizeof *outputs);
  outputs[0] = *node->outputs;
  outputs[1] = *variance->outputs;
  MomentsParams* params = graph_take(graph, sizeof *params);
  *params = view;
  node->op = OP_moments;
  node->outputs = outputs;
  node->output_count = 2;
  node->params = (const int32_t*)params;
  node->param_count = PARAM_WORDS(MomentsParams);
  forget_uses(graph, variance);
  merge_steps(graph, step, variance->outputs, mean, node);
  graph->values[outputs[1].buffer.slot].producer = mean;
  return true;
}

static bool ends_in_square(const Node* chain) {
  Instruction storage;
  const Expression expression = expression_of(chain, &storage);
  const Function last = expression.code[expression.count - 1].function;
  return last == FUNCTION_square || last == FUNCTION_squared_difference;
}

/* The terms are made a block at a time, and added while they are in cache. Other means than those
 * of squares stay apart: they read their terms again, to be exact where those are equal. */
bool fuse_chain_into_sum(Graph* graph, Step* step) {
  const Node* reduce = step->node;
  const Operand* terms = reduce->inputs;
  if (reduce->op != OP_reduce || terms->dtype != TFX_FLOAT32 || terms->size < FEWEST_TERMS) {
    return false;
  }
  Step* producer = producer_of(graph, terms, OP_elementwise);
  if (producer == NULL || !is_private(graph, terms, 1)) return false;
  const Node* chain = producer->node;
  const Reduction reduction = PARAMS(reduce, ReduceParams)->reduction;
  const bool adds =
      reduction == REDUCTION_SUM || (reduction == REDUCTION_MEAN && ends_in_square(chain));
  if (!adds || chain->outputs->size != terms->size) return false;

  ChainReduceNode* fused = graph_take(graph, sizeof *fused);
  *fused = (ChainReduceNode){*reduce, chain, terms};
  fused->node.op = OP_chain_reduce;
  fused->node.inputs = chain->inputs;
  fused->node.input_count = chain->input_count;
  merge_steps(graph, producer, terms, step, &fused->node);
  return true;
}
