/* Argmax pooling, space and batch, mirror padding and appends against naive loops. */
#include <string.h>

#include "ir/expression.h"
#include "suites.h"
#include "sweep.h"

/* The flat index of the first largest cell of a window. */
NAIVE static int32_t naive_argmax(const Call* call, const float* x, size_t index) {
  const Position at = position_of(call->operands[1].dims, index);
  const WindowParams* window = (const WindowParams*)call->params;
  const int32_t taps = window[0].size * window[1].size;
  int32_t best = -1;
  for (int32_t tap = 0; tap < taps; tap++) {
    const int32_t pixel = pixel_under_tap(call, at, tap);
    const int32_t cell = pixel * call->operands[0].dims[3] + at.channel;
    if (pixel >= 0 && (best < 0 || x[cell] > x[best])) best = cell;
  }
  return best;
}

void sweep_argmax_pool(const SuiteOptions* options) {
  FOR_EACH_CASE(options, "argmax_pool") {
    Call call = {.op = OP_max_pool_argmax, .input_count = 1, .output_count = 2};
    const int32_t channels = random_edge_size();
    const bool counts_batch = random_int(0, 1);
    draw_window(&call, channels, channels, false);
    call.params[call.param_count++] = counts_batch ? INDEX_ORIGIN_BATCH : INDEX_ORIGIN_IMAGE;
    call.operands[0] = random_tensor(call.operands[0]);
    call.operands[2].dtype = TFX_INT32;
    EXPECT_OK(record_call(&call));

    const float* maxima = read_tensor(&call.operands[1]);
    const int32_t* indices = read_tensor(&call.operands[2]);
    const float* x = read_tensor(&call.operands[0]);
    const int32_t image_size = value_size(&call.operands[0]) / call.operands[0].dims[0];
    for (size_t i = 0, size = value_size(&call.operands[1]); i < size; i++) {
      const int32_t best = naive_argmax(&call, x, i);
      EXPECT(maxima[i] == x[best] && indices[i] == (counts_batch ? best : best % image_size),
             "window %zu gives cell %d, not %d", i, indices[i], best);
    }
    release_operands(&call);
  }
}

/* Gives the element of the input that belongs at these output coordinates, or -1 for a zero. */
typedef int32_t SourceOf(const Call* call, int32_t* coordinates);

NAIVE static int32_t flat_index(const Value* value, const int32_t* coordinates) {
  int32_t index = 0;
  for (int32_t axis = 0; axis < value->rank; axis++) {
    if (coordinates[axis] < 0 || coordinates[axis] >= value->dims[axis]) return -1;
    index = index * value->dims[axis] + coordinates[axis];
  }
  return index;
}

static void expect_moved(Call call, SourceOf* source_of) {
  call.operands[0] = random_tensor(call.operands[0]);
  EXPECT_OK(record_call(&call));
  const Value* out = &call.operands[1];
  const char* actual = read_tensor(out);
  const char* x = read_tensor(&call.operands[0]);
  const size_t bytes = dtype_bytes(out->dtype);
  static const uint64_t zero;
  for (size_t i = 0, size = value_size(out); i < size; i++) {
    int32_t coordinates[MOST_AXES];
    for (int32_t axis = out->rank - 1, rest = i; axis >= 0; rest /= out->dims[axis--]) {
      coordinates[axis] = rest % out->dims[axis];
    }
    const int32_t source = source_of(&call, coordinates);
    const void* expected = source < 0 ? (const void*)&zero : x + source * bytes;
    EXPECT(memcmp(actual + i * bytes, expected, bytes) == 0, "value %zu is not %d's", i, source);
  }
  release_operands(&call);
}

/* Of any dtype, and small but for its last axis. */
static Value random_shape(int32_t rank) {
  Value value = {.dtype = random_int(TFX_FLOAT32, TFX_COMPLEX64), .rank = rank};
  for (int32_t axis = 0; axis < rank; axis++) value.dims[axis] = random_int(1, 4);
  if (random_int(0, 2)) value.dims[rank - 1] = random_edge_size();
  return value;
}

NAIVE static int32_t source_in_space(const Call* call, int32_t* coordinates) {
  const int32_t spatial = call->param_count / 2, batch = call->operands[0].dims[0];
  int32_t group = coordinates[0] / batch;
  coordinates[0] %= batch;
  for (int32_t axis = spatial; axis > 0; axis--) {
    const int32_t block = call->params[axis - 1], before = call->params[spatial + axis - 1];
    coordinates[axis] = coordinates[axis] * block + group % block - before;
    group /= block;
  }
  return flat_index(&call->operands[0], coordinates);
}

NAIVE static int32_t source_in_batch(const Call* call, int32_t* coordinates) {
  const int32_t spatial = call->param_count / 2;
  int32_t group = 0;
  for (int32_t axis = 1; axis <= spatial; axis++) {
    const int32_t block = call->params[axis - 1];
    const int32_t padded = coordinates[axis] + call->params[spatial + axis - 1];
    coordinates[axis] = padded / block;
    group = group * block + padded % block;
  }
  coordinates[0] += group * call->operands[1].dims[0];
  return flat_index(&call->operands[0], coordinates);
}

void sweep_space_batch(const SuiteOptions* options) {
  FOR_EACH_CASE(options, "space_batch") {
    const int32_t spatial = random_int(1, 3);
    const Value space = random_shape(spatial + random_int(1, 2));
    Value batched = space;
    Call call = {OP_space_to_batch, 1, 1, .param_count = 2 * spatial};
    for (int32_t axis = 1; axis <= spatial; axis++) {
      const int32_t block = call.params[axis - 1] = random_int(1, 3);
      const int32_t before = call.params[spatial + axis - 1] = random_int(0, 2);
      batched.dims[axis] = divide_up(before + space.dims[axis] + random_int(0, 2), block);
      batched.dims[0] *= block;
    }
    call.operands[0] = space;
    call.operands[1] = batched;
    expect_moved(call, source_in_space);

    call.op = OP_batch_to_space;
    call.operands[0] = batched;
    call.operands[1] = space;
    expect_moved(call, source_in_batch);
  }
}

NAIVE static int32_t source_in_mirror(const Call* call, int32_t* coordinates) {
  const Value* x = &call->operands[0];
  const int32_t repeats_edge = !call->params[x->rank];
  for (int32_t axis = 0; axis < x->rank; axis++) {
    const int32_t at = coordinates[axis] - call->params[axis], last = x->dims[axis] - 1;
    coordinates[axis] = at < 0 ? -at - repeats_edge : at > last ? 2 * last - at + repeats_edge : at;
  }
  return flat_index(x, coordinates);
}

void sweep_mirror_pad(const SuiteOptions* options) {
  FOR_EACH_CASE(options, "mirror_pad") {
    const Value x = random_shape(random_int(1, 4));
    Call call = {OP_mirror_pad, 1, 1, x.rank + 1, .operands = {x, x}};
    const int32_t reflects = call.params[x.rank] = random_int(0, 1);
    for (int32_t axis = 0; axis < x.rank; axis++) {
      const int32_t most = random_int(0, 3) ? x.dims[axis] - reflects : 0;
      call.params[axis] = random_int(0, most);
      call.operands[1].dims[axis] += call.params[axis] + random_int(0, most);
    }
    expect_moved(call, source_in_mirror);
  }
}

/* A tensor, and a copy of what it must hold for as long as it lives. */
typedef struct {
  Value value;
  char* expected;
} Kept;

static Kept append_to(const Kept* base) {
  const Value more = random_tensor(FLOATS(1, random_int(0, 3) ? 1 : 9, base->value.dims[2]));
  Call call = {OP_append, 2, 1, 1, {base->value, more, base->value}, {1}};
  call.operands[2].dims[1] += more.dims[1];
  EXPECT_OK(record_call(&call));
  const Kept longer = {call.operands[2], malloc(value_bytes(&call.operands[2]))};
  memcpy(longer.expected, base->expected, value_bytes(&base->value));
  memcpy(longer.expected + value_bytes(&base->value), read_tensor(&more), value_bytes(&more));
  tfx_tensor_release(more.id);
  return longer;
}

static void expect_unchanged(const Kept* kept) {
  EXPECT(memcmp(read_tensor(&kept->value), kept->expected, value_bytes(&kept->value)) == 0,
         "a tensor of %d rows has other values", kept->value.dims[1]);
}

/* An elementwise op would overwrite a large input that has been released. */
static void negate_and_release(Kept* kept) {
  Call call = {OP_elementwise,   1, 1, PARAM_WORDS(ElementwiseParams), {kept->value, kept->value},
               {FUNCTION_negate}};
  EXPECT_OK(record_call(&call));
  tfx_tensor_release(kept->value.id);
  read_tensor(&call.operands[1]);
  tfx_tensor_release(call.operands[1].id);
  free(kept->expected);
}

/* Tensors grow, fork and go in any order, whether they are computed or pending. */
void sweep_append(const SuiteOptions* options) {
  enum { MOST_KEPT = 5, TURNS = 24 };
  FOR_EACH_CASE(options, "append") {
    const int32_t rows = random_int(0, 7) ? random_int(1, 30) : 1100;
    Kept kept[MOST_KEPT] = {{random_tensor(FLOATS(1, rows, random_int(0, 1) ? 256 : 3)), NULL}};
    kept->expected = malloc(value_bytes(&kept->value));
    memcpy(kept->expected, read_tensor(&kept->value), value_bytes(&kept->value));
    int32_t count = 1;
    for (int32_t turn = 0; turn < TURNS; turn++) {
      kept[count] = append_to(&kept[random_int(0, 3) ? count - 1 : random_int(0, count - 1)]);
      if (random_int(0, 3)) expect_unchanged(&kept[count]);
      for (count++; count == MOST_KEPT || (count > 1 && random_int(0, 1)); count--) {
        Kept* gone = &kept[random_int(0, count - 1)];
        negate_and_release(gone);
        memmove(gone, gone + 1, (kept + count - gone - 1) * sizeof *gone);
      }
    }
    for (; count > 0; count--) {
      expect_unchanged(&kept[count - 1]);
      negate_and_release(&kept[count - 1]);
    }
  }
}
