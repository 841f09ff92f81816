/* Any record must give a result or a status. Random words would seldom get past the first check,
 * so each case takes a valid record of one op and spoils it a little. */
#include <math.h>
#include <string.h>

#include "suites.h"

enum { MOST_SEEDS = 64, SEED_BYTES = 256, LARGEST_INPUT = 1 << 14 };

/* A valid call, and the first bytes of each of its inputs. */
typedef struct {
  Call call;
  uint8_t values[MOST_OPERANDS][SEED_BYTES];
  size_t value_bytes[MOST_OPERANDS];
} Seed;

typedef struct {
  Seed seeds[MOST_SEEDS];
  int32_t count;
} Corpus;

static Corpus corpora[RECORDED_OP_COUNT];

static void keep_seed(const Call* call) {
  Corpus* corpus = &corpora[call->op];
  Seed* seed =
      &corpus->seeds[corpus->count < MOST_SEEDS ? corpus->count++ : random_int(0, MOST_SEEDS - 1)];
  seed->call = *call;
  for (int32_t i = 0; i < call->input_count; i++) {
    seed->value_bytes[i] = min_size(value_bytes(&call->operands[i]), SEED_BYTES);
    memcpy(seed->values[i], tfx_tensor_data(call->operands[i].id), seed->value_bytes[i]);
  }
}

/* Floats among them are NaN, the infinities, 2^31 and the largest. */
static int32_t changed(int32_t word) {
  static const int32_t edges[] = {
      INT32_MIN,  INT32_MIN + 1, INT32_MAX,           INT32_MAX - 1, 1 << 30,    1 << 16,   46341,
      -(1 << 30), 0x7f800000,    (int32_t)0xff800000, 0x7fc00000,    0x4f000000, 0x7f7fffff};
  switch (random_int(0, 3)) {
    case 0:
      return PICK(edges);
    case 1:
      return (int32_t)((uint32_t)word + random_int(-2, 2));
    case 2:
      return random_int(-1, 2);
    default:
      return random_int(0, 40);
  }
}

static int32_t operand_count(const Call* call) {
  return call->input_count + call->output_count;
}

/* Changes a size everywhere that it occurs, which often leaves the record valid. */
static void resize(Call* call, int32_t from, bool in_params) {
  const int32_t to = changed(from);
  for (int32_t i = 0; i < operand_count(call); i++) {
    for (int32_t axis = 0; axis < call->operands[i].rank; axis++) {
      if (call->operands[i].dims[axis] == from) call->operands[i].dims[axis] = to;
    }
  }
  for (int32_t i = 0; in_params && i < call->param_count; i++) {
    if (call->params[i] == from) call->params[i] = to;
  }
}

static void retype(Call* call, int32_t from) {
  const int32_t to = random_int(TFX_FLOAT32, TFX_UINT8);
  for (int32_t i = 0; i < operand_count(call); i++) {
    if (call->operands[i].dtype == from) call->operands[i].dtype = to;
  }
}

static void mutate(Call* call) {
  Value* operand = &call->operands[random_int(0, operand_count(call) - 1)];
  int32_t* dimension = &operand->dims[random_int(0, operand->rank ? operand->rank - 1 : 0)];
  int32_t* param = &call->params[random_int(0, call->param_count ? call->param_count - 1 : 0)];
  const int32_t kind = random_int(0, 19);
  if (kind < 6)
    *param = changed(*param);
  else if (kind < 11)
    resize(call, *dimension, kind == 6);
  else if (kind < 15)
    *dimension = changed(*dimension);
  else if (kind == 15)
    retype(call, operand->dtype);
  else if (kind == 16)
    operand->dtype = random_int(TFX_FLOAT32, TFX_UINT8);
  else if (kind == 17)
    operand->rank = random_int(0, min_size(operand->rank + 1, MOST_AXES));
  else if (kind == 18)
    call->param_count = random_int(0, min_size(call->param_count + 2, MOST_PARAMS));
  else
    call->op = random_int(0, RECORDED_OP_COUNT - 1);
}

static bool can_be_made(const Value* input) {
  double size = 1;
  for (int32_t axis = 0; axis < input->rank; axis++) size *= fabs((double)input->dims[axis]);
  return size <= LARGEST_INPUT && value_size(input) == size;
}

/* Repeats the seed's values to fit the new shape, and sometimes spoils a few. */
static TfxId make_input(const Seed* seed, int32_t index, const Value* input) {
  const size_t bytes = can_be_made(input) ? value_bytes(input) : 0;
  const TfxId id = tfx_tensor_create(bytes);
  tfx_tensor_mark_constant(id);
  uint8_t* data = tfx_tensor_data(id);
  const size_t period = max_size(seed->value_bytes[index], 1);
  for (size_t i = 0; i < bytes; i++) data[i] = seed->values[index][i % period];
  if (input->dtype == TFX_BOOL) {
    for (size_t i = 0; i < bytes; i++) data[i] = data[i] != 0;
  } else {
    while (bytes >= 4 && random_int(0, 2) == 0) {
      int32_t* word = (int32_t*)data + random_int(0, bytes / 4 - 1);
      *word = changed(*word);
    }
  }
  return id;
}

/* A result too large for the heap stays pending, and must go away once it is released. */
static void finish_outputs(const Call* call) {
  const TfxStatus status = tfx_flush();
  EXPECT(status != TFX_BAD_INPUT, "a flush refused what its check had passed");
  for (int32_t i = call->input_count; i < operand_count(call); i++) {
    if (status == TFX_OK) read_tensor(&call->operands[i]);
    tfx_tensor_release(call->operands[i].id);
  }
}

/* Returns whether the record was accepted. */
static bool try_mutant(const Seed* seed) {
  Call call = seed->call;
  for (int32_t count = random_int(0, 3); count > 0; count--) mutate(&call);
  for (int32_t i = 0; i < call.input_count; i++) {
    call.operands[i].id = make_input(seed, i, &call.operands[i]);
  }
  int32_t words[MOST_WORDS];
  size_t count = encode_call(&call, words);
  /* Breaks the framing too: ids, ranks, counts and the length. */
  const int32_t damage = random_int(0, 15);
  int32_t* word = &words[random_int(0, count - 1)];
  if (damage == 0) *word = changed(*word);
  if (damage == 1) count = random_int(0, count);

  const TfxStatus status = record_words(words, count);
  if (status == TFX_OK) {
    const Call accepted = decode_call(words, count);
    finish_outputs(&accepted);
  } else {
    EXPECT(tfx_error()->message[0] != '\0', "a failure has no message");
  }
  for (int32_t i = 0; i < call.input_count; i++) tfx_tensor_release(call.operands[i].id);
  return status == TFX_OK;
}

void fuzz_records(const SuiteOptions* options) {
  for (size_t i = 0; i < options->traces->count; i++) {
    begin_case(options->traces->items[i].name, i);
    replay_trace(&options->traces->items[i], keep_seed);
  }
  for (size_t op = 0; op < RECORDED_OP_COUNT; op++) {
    const Corpus* corpus = &corpora[op];
    EXPECT(corpus->count > 0, "no sample in js/support/samples.js records %s", ops[op].name);
    uint32_t accepted = 0;
    for (uint32_t i = 0; i < options->cases; i++) {
      begin_case(ops[op].name, options->first_seed + i);
      accepted += try_mutant(&corpus->seeds[random_int(0, corpus->count - 1)]);
      end_case();
    }
    EXPECT(accepted >= options->cases / 20, "only %u mutants got past the checks", accepted);
  }
}
