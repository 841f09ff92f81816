#include "planner/describe.h"

#include <string.h>

#include "base/memory.h"
#include "ir/fused.h"
#include "planner/rules.h"
#include "planner/timing.h"

static const char* const function_names[] = {
#define FUNCTION(name, ...) #name,
#include "ir/functions.def"
#undef FUNCTION
};

static struct {
  TfxPlanDetail detail;
  char* text;
  size_t length, capacity;
} output;

static void put(const char* words) {
  const size_t length = strlen(words);
  char* text = memory_reserve(output.text, &output.capacity, output.length + length + 2, 1);
  if (text == NULL) return;
  output.text = text;
  for (; *words != '\0'; words++) text[output.length++] = *words == '\n' ? '\0' : *words;
  text[output.length] = text[output.length + 1] = '\0';
}

static void put_number(size_t number) {
  if (number >= 10) put_number(number / 10);
  put((char[]){(char)('0' + number % 10), '\0'});
}

/* With this many decimals, of which there is at least one. */
static void put_decimal(double number, size_t decimals) {
  size_t unit = 1;
  for (; decimals != 0; decimals--) unit *= 10;
  const size_t units = (size_t)(number * unit + 0.5);
  put_number(units / unit);
  put(".");
  while ((unit /= 10) != 0) put_number(units / unit % 10);
}

/* An op and its expression. The channel ops stand in brackets. */
static void put_node(const Node* node) {
  const bool is_chain = node->op == OP_elementwise;
  if (!is_chain) put(ops[node->op].name);
  if (!is_chain && node->expression == NULL) return;
  Instruction storage;
  const Expression expression = expression_of(node, &storage);
  for (size_t index = 0; index < expression.count; index++) {
    const char* within_brackets = index == 0 ? "(" : ", ";
    if (index != 0 || !is_chain) put(index < expression.channel_op_count ? within_brackets : " + ");
    put(function_names[expression.code[index].function]);
    if (index + 1 == expression.channel_op_count) put(")");
  }
}

static void put_parts(const SeparableNode* block) {
  if (block->expand != NULL) {
    put_node(block->expand);
    put(" > ");
  }
  put_node(block->depthwise);
  if (block->project != NULL) {
    put(" > ");
    put_node(block->project);
  }
}

static void put_paths(const PathNote* note, bool taken, const char* before) {
  for (; note != NULL; note = note->next) {
    if (note->taken != taken) continue;
    put(before);
    put(note->name);
    before = ", ";
  }
}

static void put_step(const PlanStep* step) {
  const Node* node = step->node;
  const Operand* out = node->outputs;
  put("  ");
  if (node->op == OP_attention) {
    put("attention: ");
    put_node(((const AttentionNode*)node)->scores);
    put(" > softmax > ");
    put_node(((const AttentionNode*)node)->mix);
  } else if (node->op == OP_chain_reduce) {
    put_node(((const ChainReduceNode*)node)->chain);
    put(" > reduce");
  } else if (node->op == OP_separable || node->op == OP_expanded_depthwise) {
    put_parts((const SeparableNode*)node);
  } else {
    put_node(node);
  }
  put(" [");
  for (int32_t axis = 0; axis < out->rank; axis++) {
    if (axis != 0) put(",");
    put_number(out->dims[axis]);
  }
  put("]");
  put_paths(step->notes, true, " via ");
  if (output.detail == TFX_ALL_CHOICES) put_paths(step->notes, false, "; not ");
}

static void put_label(const Node* node) {
  if (node == NULL || node->label == 0) return;
  put(" @");
  put_number(node->label);
}

static void put_labels(const Node* node) {
  if (node->op == OP_separable || node->op == OP_expanded_depthwise) {
    const SeparableNode* block = (const SeparableNode*)node;
    put_label(block->expand);
    put_label(block->depthwise);
    put_label(block->project);
  } else {
    put_label(node);
  }
}

static void put_time(const Node* node, double milliseconds) {
  put(": ");
  put_decimal(milliseconds, 3);
  put(" ms");
  if (milliseconds == 0) return;
  const Work work = work_of(node);
  put(", ");
  put_decimal(work.amount / milliseconds / 1e6, 1);
  put(work.is_arithmetic ? " GFLOP/s" : " GB/s");
}

static void put_heading(const char* kind, const Plan* plan) {
  put(kind);
  put_number(plan->record_count);
  put(" ops in ");
  put_number(plan->step_count);
  put(" steps");
}

void describe_set_detail(TfxPlanDetail detail) {
  memory_free(output.text);
  output = (__typeof__(output)){.detail = detail};
  const bool times = detail == TFX_TIMED_STEPS;
  if (times != engine_facts()->times_steps) engine_edit()->times_steps = times;
}

void describe_plan(const Plan* plan, bool replayed) {
  if (output.detail == TFX_NO_PLANS || output.detail == TFX_TIMED_STEPS) return;
  put_heading(replayed ? "replayed plan: " : "new plan: ", plan);
  RuleSet rules = output.detail == TFX_ALL_CHOICES ? plan->applied_rules : 0;
  for (const char* before = " via "; rules != 0; rules &= rules - 1, before = ", ") {
    put(before);
    put(rule_name(__builtin_ctzll(rules)));
  }
  put("\n");
  for (size_t index = 0; index < plan->step_count; index++) {
    put_step(&plan->steps[index]);
    put("\n");
  }
}

void describe_times(const Plan* plan) {
  if (output.detail != TFX_TIMED_STEPS || plan->step_count == 0) return;
  if (plan->steps->milliseconds == NULL) return;
  put_heading("timed plan: ", plan);
  double total = 0;
  for (const PlanStep* step = plan->steps; step != plan->steps + plan->step_count; step++) {
    const double milliseconds = timing_take_milliseconds(step, plan->threads);
    total += milliseconds;
    put("\n");
    put_step(step);
    put_time(step->node, milliseconds);
    put_labels(step->node);
  }
  put("\n  all steps: ");
  put_decimal(total, 3);
  put(" ms\n");
}

const char* describe_take(void) {
  const bool empty = output.length == 0;
  output.length = 0;
  return empty ? "" : output.text;
}
