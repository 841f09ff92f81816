#include "runtime/node.h"

#include "runtime/cache.h"
#include "runtime/memory.h"

#define READS(input) (1U << (input))

const OpInfo ops[OP_COUNT] = {
#define OP(name, fewest, most, outputs, reads) \
  {#name, fewest, most, outputs, reads, name##_check, name##_run},
#include "ops.def"
#undef OP
};

Status node_run(const Node* node) {
  bool has_values = false;
  for (size_t i = 0; i < node->output_count; i++) has_values |= node->outputs[i].size != 0;
  if (!has_values) return TFX_OK;
  const Status status = ops[node->op].run(node);
  scratch_release();
  cache_advance();
  return status;
}

Operand* node_result(const Node* node) {
  if (node->fusion.project != NULL) return node_result(node->fusion.project);
  for (const Node* member = node->fusion.members; member; member = member->next_member) {
    node = member;
  }
  return node->outputs;
}

bool same_shape(const Operand* a, const Operand* b) {
  if (a->rank != b->rank) return false;
  for (int32_t axis = 0; axis < a->rank; axis++) {
    if (a->dims[axis] != b->dims[axis]) return false;
  }
  return true;
}

size_t dims_product(const Operand* operand, int32_t begin, int32_t end) {
  size_t product = 1;
  for (int32_t axis = begin; axis < end; axis++) product *= operand->dims[axis];
  return product;
}
