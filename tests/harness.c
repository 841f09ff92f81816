#include "harness.h"

#include <sanitizer/common_interface_defs.h>
#include <string.h>

#include "guarded_heap.h"
#include "machines.h"

static struct {
  const char* name;
  uint32_t seed;
  uint32_t random_state;
  int32_t last_record[MOST_WORDS];
  size_t last_record_words;
} current;

static void print_case(void) {
  fprintf(stderr, "\nin %s, seed %u, ", current.name, current.seed);
  print_machine();
  fprintf(stderr, ", after the record");
  for (size_t i = 0; i < current.last_record_words; i++) {
    fprintf(stderr, " %d", current.last_record[i]);
  }
  fprintf(stderr, "\n");
}

void fail(void) {
  print_case();
  _Exit(EXIT_FAILURE);
}

static uint32_t first_machine;

void set_first_machine(uint32_t index) {
  first_machine = index;
}

void begin_case(const char* name, uint32_t seed) {
  __sanitizer_set_death_callback(print_case);
  pretend_machine((first_machine + seed) % MACHINE_COUNT);
  current.name = name;
  current.seed = current.random_state = seed;
  current.last_record_words = 0;
}

void end_case(void) {
  EXPECT_OK(tfx_flush());
  const uint32_t bytes = tfx_statistic(TFX_TENSOR_BYTES);
  EXPECT(bytes == 0, "%u bytes of tensors leaked", bytes);
}

int32_t random_int(int32_t low, int32_t high) {
  uint32_t bits = current.random_state += 0x9e3779b9;
  bits = (bits ^ bits >> 16) * 0x85ebca6b;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35;
  return (int32_t)(low + (bits ^ bits >> 16) % ((int64_t)high - low + 1));
}

size_t value_size(const Value* value) {
  size_t size = 1;
  for (int32_t axis = 0; axis < value->rank; axis++) size *= value->dims[axis];
  return size;
}

size_t value_bytes(const Value* value) {
  return value_size(value) * dtype_bytes(value->dtype);
}

Value random_tensor(Value shape) {
  const size_t bytes = value_bytes(&shape);
  shape.id = tfx_tensor_create(bytes);
  tfx_tensor_mark_constant(shape.id);
  void* data = tfx_tensor_data(shape.id);
  if (shape.dtype == TFX_BOOL) {
    for (size_t i = 0; i < bytes; i++) ((uint8_t*)data)[i] = random_int(0, 1);
  } else if (shape.dtype == TFX_INT32) {
    for (size_t i = 0; i < bytes / 4; i++) ((int32_t*)data)[i] = random_int(-9, 9);
  } else {
    for (size_t i = 0; i < bytes / 4; i++) ((float*)data)[i] = random_int(-9, 9);
  }
  return shape;
}

const void* read_tensor(const Value* value) {
  const void* data = tfx_tensor_data(value->id);
  EXPECT(data != NULL, "%s", tfx_error()->message);
  if (value->dtype == TFX_BOOL) {
    for (size_t i = 0, size = value_size(value); i < size; i++) {
      EXPECT(((const uint8_t*)data)[i] <= 1, "value %zu of a result is no bool", i);
    }
  } else {
    for (size_t i = 0, count = value_bytes(value) / 4; i < count; i++) {
      EXPECT((((const int32_t*)data)[i] & ~0xff) != POISON, "word %zu of a result is poison", i);
    }
  }
  return data;
}

size_t encode_call(const Call* call, int32_t words[MOST_WORDS]) {
  size_t count = 0;
  words[count++] = call->op;
  words[count++] = call->input_count;
  words[count++] = call->output_count;
  for (int32_t i = 0; i < call->input_count + call->output_count; i++) {
    const size_t length = 3 + call->operands[i].rank;
    memcpy(words + count, &call->operands[i], length * sizeof *words);
    count += length;
  }
  memcpy(words + count, call->params, call->param_count * sizeof *words);
  return count + call->param_count;
}

Call decode_call(const int32_t* words, size_t count) {
  Call call = {.op = words[0], .input_count = words[1], .output_count = words[2]};
  EXPECT(call.input_count + call.output_count <= MOST_OPERANDS, "too many operands for a test");
  size_t at = 3;
  for (int32_t i = 0; i < call.input_count + call.output_count; i++) {
    const int32_t rank = words[at + 2];
    EXPECT(rank <= MOST_AXES, "too many axes for a test");
    memcpy(&call.operands[i], words + at, (3 + rank) * sizeof *words);
    at += 3 + rank;
  }
  call.param_count = count - at;
  EXPECT(call.param_count <= MOST_PARAMS, "too many parameters for a test");
  memcpy(call.params, words + at, call.param_count * sizeof *words);
  return call;
}

TfxStatus record_words(int32_t* words, size_t count) {
  const size_t bytes = count * sizeof *words;
  memcpy(current.last_record, words, bytes);
  current.last_record_words = count;
  int32_t* exact = memcpy(malloc(bytes), words, bytes);
  const TfxStatus status = tfx_record(exact, count);
  memcpy(words, exact, bytes);
  free(exact);
  return status;
}

TfxStatus record_call(Call* call) {
  int32_t words[MOST_WORDS];
  const size_t count = encode_call(call, words);
  TRY(record_words(words, count));
  *call = decode_call(words, count);
  return TFX_OK;
}

void release_operands(const Call* call) {
  for (int32_t i = 0; i < call->input_count + call->output_count; i++) {
    tfx_tensor_release(call->operands[i].id);
  }
}
