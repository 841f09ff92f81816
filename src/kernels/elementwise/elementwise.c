/* elementwise: inputs that broadcast to the output. */
#include "kernels/elementwise/broadcast.h"
#include "kernels/elementwise/program.h"
#include "kernels/kernels.h"

typedef enum { F32, I32, BOOL, ANY } LaneType;

static const struct {
  uint8_t arity, takes, gives;
} signatures[] = {
#define FUNCTION(name, arity, takes, gives) {arity, takes, gives},
#include "ir/functions.def"
#undef FUNCTION
};

static bool fits_lanes(TfxDtype dtype, LaneType type) {
  if (dtype == TFX_COMPLEX64) return false;
  return type == ANY || (type == F32) == (dtype == TFX_FLOAT32);
}

Status elementwise_check(const Node* node) {
  WELL_FORMED(HAS_PARAMS(node, ElementwiseParams));
  WELL_FORMED((uint32_t)PARAMS(node, ElementwiseParams)->function < FUNCTION_COUNT);
  const Function function = function_of(node);
  const Operand* out = node->outputs;
  WELL_FORMED(node->input_count == signatures[function].arity);
  WELL_FORMED(fits_lanes(out->dtype, signatures[function].gives) && out->dtype != TFX_UINT8);
  WELL_FORMED(out->dtype != TFX_BOOL || signatures[function].gives != I32);
  for (size_t i = 0; i < node->input_count; i++) {
    WELL_FORMED(fits_lanes(node->inputs[i].dtype, signatures[function].takes));
    const bool moved_to_bool = signatures[function].gives == ANY && out->dtype == TFX_BOOL;
    WELL_FORMED(!moved_to_bool || node->inputs[i].dtype == TFX_BOOL);
    WELL_FORMED(broadcasts_to(&node->inputs[i], out));
  }
  return TFX_OK;
}

/* Threads split at whole cache lines. */
enum { GRAIN = 64 };

static void run_range(const Task* task, size_t begin, size_t end) {
  const Operand* out = task->node->outputs;
  const size_t start = begin * GRAIN;
  char* first = (char*)output_data(task, 0) + start * dtype_bytes(out->dtype);
  program_run(task, task->args, start, min_size(end * GRAIN, out->size) - start, NULL, first);
}

void elementwise_prepare(StepBuilder* step, const Node* node) {
  Instruction only;
  const Program* program = program_prepare(step, node, expression_of(node, &only), 0);
  step_add(step, run_range, program, divide_up(node->outputs->size, GRAIN),
           program_cycles(program) * GRAIN / 2);
}
