#include "planner/timing.h"

#include "base/clock.h"
#include "ir/fused.h"

typedef struct {
  RangeFunction* run;
  const void* args;
  double* milliseconds;
} TimedStage;

static void run_timed(const Task* task, size_t begin, size_t end) {
  const TimedStage* stage = task->args;
  Task inner = *task;
  inner.args = stage->args;
  const double start = clock_milliseconds();
  stage->run(&inner, begin, end);
  stage->milliseconds[task->thread] += clock_milliseconds() - start;
}

void timing_prepare(StepBuilder* builder, PlanStep* step) {
  step->milliseconds = step_allocate(builder, builder->engine->threads * sizeof(double));
  for (size_t index = step->first_stage; index < step->end_stage; index++) {
    Stage* stage = &builder->stages[index];
    const TimedStage timed = {stage->run, stage->args, step->milliseconds};
    stage->run = run_timed;
    stage->args = STEP_KEEP(builder, timed);
  }
}

double timing_take_milliseconds(const PlanStep* step, size_t threads) {
  double total = 0;
  for (size_t thread = 0; thread < threads; thread++) {
    total += step->milliseconds[thread];
    step->milliseconds[thread] = 0;
  }
  return total;
}

/* Each pixel of a convolution's output takes each weight once. */
static double window_products(const Operand* filter, const Operand* y) {
  return (double)filter->size * (double)dims_product(y, 0, y->rank - 1);
}

static double products_of(const Node* node) {
  if (node == NULL) return 0;
  const Operand *in = node->inputs, *out = node->outputs;
  const SeparableNode* block = (const SeparableNode*)node;
  const AttentionNode* attention = (const AttentionNode*)node;
  switch (node->op) {
    case OP_matmul:
      return (double)out->size *
             in->dims[in->rank - (PARAMS(node, MatmulParams)->transpose_a ? 2 : 1)];
    case OP_quantized_matmul:
    case OP_strided_matmul:
      return (double)out->size * channels_of(in);
    case OP_conv:
    case OP_depthwise:
      return window_products(&in[1], out);
    case OP_conv_input_gradient:
    case OP_depthwise_input_gradient:
      return window_products(&in[1], &in[0]);
    case OP_conv_filter_gradient:
    case OP_depthwise_filter_gradient:
      return window_products(out, &in[1]);
    case OP_separable:
    case OP_expanded_depthwise:
      return products_of(block->expand) + products_of(block->depthwise) +
             products_of(block->project);
    case OP_attention:
      return products_of(attention->scores) + products_of(attention->mix);
    default:
      return 0;
  }
}

Work work_of(const Node* node) {
  const double products = products_of(node);
  if (products != 0) return (Work){2 * products, true};
  double bytes = 0;
  for (size_t i = 0; i < node->input_count; i++) bytes += operand_bytes(&node->inputs[i]);
  for (size_t i = 0; i < node->output_count; i++) bytes += operand_bytes(&node->outputs[i]);
  return (Work){bytes, false};
}
