/* Seeded programs of requests, pauses, releases, assignments and failures. Each tensor has one
 * value in all of its elements, so the test knows every result, and which ones cannot be computed.
 */
#include <string.h>

#include "ir/expression.h"
#include "suites.h"

enum { WIDTH = 16, ROWS = 24, MOST_LIVE = 12, ACTIONS = 120, LARGE_ROWS = 1 << 14 };

typedef struct {
  Value tensor;
  float value;
  bool is_doomed;
} Known;

static struct {
  Known live[MOST_LIVE], variable;
  float sound_value; /* The latest of the variable's that is not doomed. */
  Value weights;
  bool fails_allocations;
} state;

static Value upload(Value shape, float value) {
  while (shape.id == 0) shape.id = tfx_tensor_create(value_bytes(&shape));
  float* data = tfx_tensor_data(shape.id);
  for (size_t i = 0; i < value_size(&shape); i++) data[i] = value;
  return shape;
}

/* Returns false if an input has failed before, and fails again. */
static bool record(Call* call, bool has_doomed_input) {
  TfxStatus status = record_call(call);
  /* One failed allocation cannot hold up two attempts. */
  if (status != TFX_OK) status = record_call(call);
  EXPECT(status == TFX_OK || has_doomed_input, "%s", tfx_error()->message);
  return status == TFX_OK;
}

static Value result_of(Call call) {
  record(&call, false);
  return call.operands[call.input_count];
}

/* A row of this value, by way of a tensor that is then released. */
static Known row_from(Value source, float value, bool is_doomed) {
  Call call = {OP_reduce, 1, 1, 2, {source, FLOATS(1, WIDTH)}, {REDUCTION_MAX, 1}};
  record(&call, false);
  tfx_tensor_release(source.id);
  return (Known){call.operands[1], value, is_doomed};
}

static Known random_row(void) {
  const float value = (float)random_int(-9, 9);
  if (random_int(0, 1)) return row_from(upload(FLOATS(LARGE_ROWS, WIDTH), value), value, false);
  return row_from(result_of((Call){OP_fill, 0, 1, 1, {FLOATS(1 << 20, WIDTH)}, {0}}), 0, true);
}

/* Replaces `x` by a new result, which the caller must release, and returns whether it could. */
static bool extend(Known* x) {
  const int32_t kind = random_int(0, 24);
  const Known other = kind == 0 ? random_row() : PICK(state.live);
  const Value out = FLOATS(ROWS, WIDTH);
  Call call = {OP_matmul, 2, 1, 3, {x->tensor, state.weights, out}, {0}};
  Known result = *x;
  if (kind < 8) {
    call = (Call){OP_elementwise, 2, 1, 3, {x->tensor, other.tensor, out}, {FUNCTION_minimum}};
    result.value = other.value < x->value ? other.value : x->value;
    result.is_doomed |= other.is_doomed;
  } else if (kind < 16) {
    call = (Call){OP_elementwise, 1, 1, 3, {x->tensor, out}, {FUNCTION_negate}};
    result.value = -x->value;
  }
  const bool is_recorded = record(&call, result.is_doomed);
  if (kind == 0) tfx_tensor_release(other.tensor.id);
  result.tensor = call.operands[call.input_count];
  if (is_recorded) *x = result;
  return is_recorded;
}

/* Some ops whose inner results are released, as in a tidy. */
static Known new_result(void) {
  Known x = PICK(state.live);
  bool is_own = false;
  for (int32_t count = random_int(1, 6); count > 0; count--) {
    const TfxId input = x.tensor.id;
    tfx_before_op(!is_own);
    if (!extend(&x)) continue;
    if (is_own) tfx_tensor_release(input);
    is_own = true;
  }
  const float value = (float)random_int(-9, 9);
  return is_own ? x : (Known){upload(FLOATS(ROWS, WIDTH), value), value, false};
}

static void check(const Known* known) {
  const float* data = tfx_tensor_data(known->tensor.id);
  if (data == NULL && state.fails_allocations) data = tfx_tensor_data(known->tensor.id);
  EXPECT((data == NULL) == known->is_doomed, "a read %s", data ? "succeeded" : "failed");
  for (size_t i = 0; data != NULL && i < value_size(&known->tensor); i++) {
    EXPECT(data[i] == known->value, "element %zu is %g, not %g", i, data[i], known->value);
  }
}

static void await(const Known* known) {
  if (tfx_tensor_request(known->tensor.id) != TFX_OK) return;
  while (tfx_tensor_poll(known->tensor.id) == TFX_UNFINISHED) tfx_advance(random_int(1, 3000));
  const bool has_failed = tfx_tensor_poll(known->tensor.id) != TFX_OK;
  EXPECT(has_failed == known->is_doomed || (has_failed && state.fails_allocations),
         "a request ended wrongly");
  if (!has_failed) check(known);
}

static void assign(void) {
  const Known value = new_result();
  tfx_tensor_retire(state.variable.tensor.id);
  tfx_tensor_release(state.variable.tensor.id);
  tfx_tensor_succeed(value.tensor.id);
  state.variable = value;
  if (!value.is_doomed) state.sound_value = value.value;
}

static void check_variable(void) {
  Known* variable = &state.variable;
  while (tfx_tensor_data(variable->tensor.id) == NULL) {
    const TfxId former = tfx_tensor_claim_former(variable->tensor.id);
    EXPECT(former != 0, "a variable has lost its value");
    tfx_tensor_release(variable->tensor.id);
    variable->tensor.id = former;
  }
  *variable = (Known){variable->tensor, state.sound_value, false};
  check(variable);
}

static void act(void) {
  Known* known = &PICK(state.live);
  const int32_t action = random_int(0, 19);
  if (action < 7) {
    const Known result = new_result();
    tfx_tensor_release(known->tensor.id);
    *known = result;
  } else if (action < 11) {
    (void)tfx_tensor_request(known->tensor.id);
  } else if (action < 15) {
    tfx_advance(random_int(0, 600));
  } else if (action == 15) {
    (random_int(0, 1) ? check : await)(known);
  } else if (state.fails_allocations) {
    tfx_set_option(TFX_FAIL_ALLOCATION, action == 16 ? random_int(1, 30) : 0);
  } else {
    (action == 16 ? check_variable : assign)();
  }
}

void sweep_jobs(const SuiteOptions* options) {
  for (uint32_t seed = options->first_seed; seed < options->first_seed + options->cases; seed++) {
    begin_case("jobs", seed);
    state.fails_allocations = seed % 5 == 0;
    const float mean = 1.0f / WIDTH;
    Call fill = {OP_fill, 0, 1, 1, {FLOATS(WIDTH, WIDTH)}, {0}};
    memcpy(fill.params, &mean, sizeof mean);
    state.weights = result_of(fill);
    for (size_t i = 0; i <= MOST_LIVE; i++) {
      *(i < MOST_LIVE ? &state.live[i] : &state.variable) =
          (Known){upload(FLOATS(ROWS, WIDTH), (float)i), (float)i, false};
    }
    state.sound_value = state.variable.value;
    for (size_t i = 0; i < ACTIONS; i++) act();
    tfx_set_option(TFX_FAIL_ALLOCATION, 0);
    for (size_t i = 0; i < MOST_LIVE; i++) {
      if (random_int(0, 1)) check(&state.live[i]);
      tfx_tensor_release(state.live[i].tensor.id);
    }
    tfx_tensor_release(state.variable.tensor.id);
    tfx_tensor_release(state.weights.id);
    EXPECT(tfx_statistic(TFX_PENDING_OPS) == 0, "work is pending that nothing needs");
    end_case();
  }
}
