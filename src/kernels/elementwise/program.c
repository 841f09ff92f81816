#include "kernels/elementwise/program.h"

#include "base/memory.h"
#include "kernels/elementwise/broadcast.h"
#include "kernels/elementwise/functions.h"
#include "kernels/simd.h"

/* A few blocks, and the tile that they come from, fit the first-level cache together. */
enum { BLOCK = 512, LONGEST_PATTERN = 2048 };

static RowFunction* const rows[] = {
#define FUNCTION(name, ...) name##_row,
#include "ir/functions.def"
#undef FUNCTION
};

/* Where a block of an argument comes from. A pattern is an operand that repeats soon. It is laid
 * out once for each run, so that blocks can point into it. */
typedef struct {
  enum { GIVEN, REGISTER, TENSOR, PATTERN, BROADCAST } kind;
  size_t index; /* A register, a pattern's period, or how long a broadcast keeps each value. */
  Buffer buffer;
  const Broadcast* broadcast;
} Source;

typedef struct {
  RowFunction* row;
  Constant constants[2];
  size_t arity, target;
  /* If set, the source after the arguments has one value in each block, which is constant 0. */
  bool has_block_constant;
  Source sources[MAX_ARITY];
} Operation;

struct Program {
  size_t count;
  size_t period; /* Blocks do not cross a multiple of this. */
  size_t longest_block;
  bool gives_bool;
  Operation code[];
};

typedef struct {
  const Broadcast* broadcast;
  Buffer from, to;
  size_t length;
} Pattern;

static void lay_out_pattern(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Pattern* pattern = task->args;
  broadcast_read(pattern->broadcast, buffer_data(task, pattern->from), 0, pattern->length,
                 buffer_data(task, pattern->to));
}

/* With `as_constant`, a scalar is not laid out, because use_block_constant will take it. */
static Source source_of_input(StepBuilder* step, const Operand* input, const Operand* shape,
                              bool as_constant) {
  if (input->size == shape->size && dtype_bytes(input->dtype) != 1) {
    return (Source){.kind = TENSOR, .buffer = input->buffer};
  }
  Broadcast broadcast;
  broadcast_init(&broadcast, input, shape);
  const size_t used_bytes = offsetof(Broadcast, axes) + broadcast.rank * sizeof *broadcast.axes;
  const Broadcast* kept = step_keep(step, &broadcast, used_bytes);
  if (as_constant && input->size == 1) return (Source){BROADCAST, SIZE_MAX, input->buffer, kept};
  const size_t period = broadcast_period(&broadcast);
  if (period > LONGEST_PATTERN) {
    const size_t run = broadcast.axes[0].stride == 0 ? broadcast.axes[0].size : 1;
    return (Source){BROADCAST, run, input->buffer, kept};
  }
  const size_t length = min_size(shape->size, period + BLOCK);
  const Buffer lanes = step_scratch(step, (length + LANES) * sizeof(int32_t));
  const Pattern pattern = {kept, input->buffer, lanes, length};
  step_add_serial(step, lay_out_pattern, STEP_KEEP(step, pattern), length / LANES);
  return (Source){PATTERN, period, lanes, NULL};
}

static bool takes_constant(Function function) {
  return function == FUNCTION_add || function == FUNCTION_multiply;
}

/* Turns an addition or multiplication into a function of one argument, if the other keeps its
 * value for long runs, as a scalar or a scale for each row does. That saves laying the value out.
 */
static void use_block_constant(Function function, Program* program, Operation* operation) {
  if (!takes_constant(function)) return;
  for (size_t i = 0; i < 2 && !operation->has_block_constant; i++) {
    const Source constant = operation->sources[i];
    if (constant.kind != BROADCAST || constant.index < BLOCK / 2) continue;
    if (constant.index != SIZE_MAX) {
      if (program->period != SIZE_MAX && program->period != constant.index) continue;
      program->period = constant.index;
    }
    operation->has_block_constant = true;
    operation->row = rows[function == FUNCTION_add ? FUNCTION_shift : FUNCTION_scale];
    operation->arity = 1;
    operation->sources[0] = operation->sources[1 - i];
    operation->sources[1] = constant;
  }
}

static bool is_read_after(Expression expression, size_t index, size_t result) {
  for (size_t later = index + 1; later < expression.count; later++) {
    for (size_t i = 0; i < expression.code[later].arity; i++) {
      const Argument argument = expression.code[later].arguments[i];
      if (argument.source == FROM_RESULT && argument.index == result) return true;
    }
  }
  return false;
}

/* One operation from tensor to tensor has nothing to keep in cache, and so no use for blocks. */
static bool needs_no_blocks(const Program* program) {
  if (program->count != 1 || program->gives_bool) return false;
  for (size_t i = 0; i < program->code->arity; i++) {
    const Source* source = &program->code->sources[i];
    if (source->kind != GIVEN && source->kind != TENSOR) return false;
  }
  return true;
}

const Program* program_prepare(StepBuilder* step, const Node* node, Expression expression,
                               size_t first) {
  const size_t count = expression.count - first;
  Program* program =
      count != 0 ? step_allocate(step, sizeof(Program) + count * sizeof(Operation)) : NULL;
  if (program == NULL) return NULL;
  const bool gives_bool = expression.code[expression.count - 1].result->dtype == TFX_BOOL;
  *program = (Program){count, SIZE_MAX, BLOCK, gives_bool};
  uint32_t live_registers = 0;
  for (size_t index = first; index < expression.count; index++) {
    const Instruction* instruction = &expression.code[index];
    Operation* operation = &program->code[index - first];
    *operation = (Operation){.row = rows[instruction->function],
                             .constants = {instruction->constants[0], instruction->constants[1]},
                             .arity = instruction->arity};
    for (size_t i = 0; i < instruction->arity; i++) {
      const Argument argument = instruction->arguments[i];
      Source* source = &operation->sources[i];
      if (argument.source == FROM_INPUT) {
        *source = source_of_input(step, &node->inputs[argument.index], instruction->result,
                                  takes_constant(instruction->function));
      } else if (argument.source == FROM_RESULT && argument.index >= first) {
        *source = (Source){.kind = REGISTER, .index = program->code[argument.index - first].target};
        if (!is_read_after(expression, index, argument.index)) {
          live_registers &= ~(1U << source->index);
        }
      }
    }
    use_block_constant(instruction->function, program, operation);
    operation->target = __builtin_ctz(~live_registers);
    live_registers |= 1U << operation->target;
  }
  if (needs_no_blocks(program)) program->longest_block = SIZE_MAX;
  return program;
}

/* The blocks of a run, on its thread's stack. */
typedef struct {
  _Alignas(CACHE_LINE) int32_t registers[MOST_INSTRUCTIONS][BLOCK];
  int32_t gathered[MAX_ARITY][BLOCK + CACHE_LINE / sizeof(int32_t)];
  const Task* task;
} Blocks;

ALWAYS_INLINE const void* fetch(const Source* source, size_t start, size_t count, const void* given,
                                const Blocks* blocks, int32_t* gathered) {
  const int32_t* lanes = buffer_data(blocks->task, source->buffer);
  switch (source->kind) {
    case GIVEN:
      return given;
    case REGISTER:
      return blocks->registers[source->index];
    case TENSOR:
      return lanes + start;
    case PATTERN:
      return lanes + start % source->index;
    case BROADCAST:
      broadcast_read(source->broadcast, lanes, start, count, gathered);
      break;
  }
  return gathered;
}

/* Returns the result's lanes, which are in `out` unless that is NULL. */
static const int32_t* run_block(const Program* program, size_t start, size_t count,
                                const void* given, int32_t* out, Blocks* blocks) {
  int32_t* target = NULL;
  for (size_t index = 0; index < program->count; index++) {
    const Operation* operation = &program->code[index];
    const void* arguments[MAX_ARITY];
    for (size_t i = 0; i < operation->arity; i++) {
      arguments[i] =
          fetch(&operation->sources[i], start, count, given, blocks, blocks->gathered[i]);
    }
    const Constant* constants = operation->constants;
    if (operation->has_block_constant) {
      const Source* source = &operation->sources[1];
      constants =
          broadcast_element(source->broadcast, buffer_data(blocks->task, source->buffer), start);
    }
    const bool last = index + 1 == program->count;
    target = last && out != NULL ? out : blocks->registers[operation->target];
    operation->row(round_up(count, ROW_MULTIPLE), target, arguments, constants);
  }
  return target;
}

static void store_bools(const int32_t* lanes, size_t count, uint8_t* out) {
  size_t at = 0;
  for (; at + (size_t)2 * LANES <= count; at += (size_t)2 * LANES) {
    const v128_t low = wasm_v128_load(lanes + at);
    const v128_t high = wasm_v128_load(lanes + at + LANES);
    const v128_t halves = wasm_u16x8_narrow_i32x4(low, high);
    wasm_v128_store64_lane(out + at, wasm_u8x16_narrow_i16x8(halves, halves), 0);
  }
  for (; at < count; at++) out[at] = (uint8_t)lanes[at];
}

void program_run(const Task* task, const Program* program, size_t start, size_t count,
                 const void* given, void* out) {
  Blocks blocks;
  blocks.task = task;
  for (size_t done = 0; done < count;) {
    const size_t to_period = program->period - (start + done) % program->period;
    size_t length = min_size(min_size(program->longest_block, to_period), count - done);
    const void* given_block = given != NULL ? (const int32_t*)given + done : NULL;
    if (program->gives_bool) {
      const int32_t* lanes = run_block(program, start + done, length, given_block, NULL, &blocks);
      store_bools(lanes, length, (uint8_t*)out + done);
    } else if (length >= ROW_MULTIPLE) {
      length -= length % ROW_MULTIPLE;
      run_block(program, start + done, length, given_block, (int32_t*)out + done, &blocks);
    } else {
      const int32_t* lanes = run_block(program, start + done, length, given_block, NULL, &blocks);
      simd_store_some((int32_t*)out + done, wasm_v128_load(lanes), length);
    }
    done += length;
  }
}

size_t program_cycles(const Program* program) {
  return program != NULL ? program->count : 0;
}
