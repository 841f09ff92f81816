/* arg_reduce(x): the index of the greatest or least value along an axis. Ties go to the first. A
 * NaN wins only by coming first, as on the cpu backend. */
#include "kernels/reductions/reduce.h"

Status arg_reduce_check(const Node* node) {
  const Operand *x = node->inputs, *out = node->outputs;
  WELL_FORMED(HAS_PARAMS(node, ArgReduceParams));
  const int32_t axis = PARAMS(node, ArgReduceParams)->axis;
  TRY(check_axis(x, axis));
  const AxisView view = axis_view(x, axis);
  WELL_FORMED(out->dtype == TFX_INT32 && out->size == view.outer * view.inner);
  return TFX_OK;
}

/* Each round goes on from the best index so far, which it finds in the output. */
typedef struct {
  AxisView view;
  int32_t flip; /* XORed into each value, to reverse the order when the least is wanted. */
} Search;

typedef struct {
  v128_t value, index;
} Best;

ALWAYS_INLINE v128_t greater(bool is_float, v128_t a, v128_t b) {
  return is_float ? wasm_f32x4_gt(a, b) : wasm_i32x4_gt(a, b);
}

/* Indices only grow, so a maximum selects the newer one. */
ALWAYS_INLINE Best offer(bool is_float, Best best, v128_t value, v128_t index) {
  const v128_t wins = greater(is_float, value, best.value);
  return (Best){keep_greater(is_float, best.value, value),
                wasm_i32x4_max(best.index, wasm_v128_and(wins, index))};
}

ALWAYS_INLINE v128_t first_of_lanes(bool is_float, Best best) {
  v128_t top = keep_greater(is_float, best.value, swap_halves(best.value));
  top = keep_greater(is_float, top, swap_neighbours(top));
  v128_t index = wasm_v128_or(best.index, greater(is_float, top, best.value));
  index = wasm_u32x4_min(index, swap_halves(index));
  return wasm_u32x4_min(index, swap_neighbours(index));
}

ALWAYS_INLINE void search_rows(bool is_float, const Task* task, size_t begin, size_t end) {
  const Search* search = task->args;
  const int32_t* input = input_data(task, 0);
  int32_t* output = output_data(task, 0);
  const Interval part = round_part(task, search->view.length);
  const size_t length = part.end - part.begin, whole = length - length % LANES;
  const v128_t flip = wasm_i32x4_splat(search->flip), remainder = first_lanes(length - whole);
  for (size_t row = begin; row < end; row++) {
    const int32_t* from = input + row * search->view.length;
    const int32_t leader = task->round == 0 ? 0 : output[row];
    Best best = {wasm_v128_xor(wasm_v128_load32_splat(from + leader), flip),
                 wasm_i32x4_splat(leader)};
    v128_t index = wasm_i32x4_add(wasm_i32x4_const(0, 1, 2, 3), wasm_i32x4_splat(part.begin));
    from += part.begin;
    for (size_t at = 0; at < whole; at += LANES) {
      best = offer(is_float, best, wasm_v128_xor(wasm_v128_load(from + at), flip), index);
      index = wasm_i32x4_add(index, wasm_i32x4_const_splat(LANES));
    }
    const v128_t last = wasm_v128_xor(wasm_v128_load(from + whole), flip);
    best = offer(is_float, best, simd_select(remainder, last, best.value), index);
    wasm_v128_store32_lane(output + row, first_of_lanes(is_float, best), 0);
  }
}

/* Rows that fit one vector are transposed, so that each lane searches a row of its own. */
ALWAYS_INLINE void search_short_rows(bool is_float, const Task* task, size_t begin, size_t end) {
  const Search* search = task->args;
  const int32_t* input = input_data(task, 0);
  int32_t* output = output_data(task, 0);
  const size_t length = search->view.length;
  const v128_t flip = wasm_i32x4_splat(search->flip);
  for (size_t row = begin; row < end; row += LANES) {
    v128_t block[LANES];
    load_transposed(block, input + row * length, length, end - row);
    Best best = {wasm_v128_xor(block[0], flip), wasm_i32x4_const_splat(0)};
    UNROLL
    for (size_t at = 1; at < LANES; at++) {
      if (at < length)
        best = offer(is_float, best, wasm_v128_xor(block[at], flip), wasm_i32x4_splat(at));
    }
    simd_store_some(output + row, best.index, end - row);
  }
}

/* The best values of a strip of columns stay in the cache while its rows are read. */
enum { STRIP = 256 };

ALWAYS_INLINE void search_strip(bool is_float, const Task* task, size_t item) {
  const Search* search = task->args;
  const int32_t* input = input_data(task, 0);
  int32_t* output = output_data(task, 0);
  const size_t length = search->view.length, inner = search->view.inner;
  const size_t strips = divide_up(inner, STRIP), outer = item / strips,
               first = item % strips * STRIP;
  const size_t width = min_size(STRIP, inner - first), vectors = divide_up(width, LANES);
  const v128_t flip = wasm_i32x4_splat(search->flip);
  const int32_t* from = input + outer * length * inner + first;
  int32_t* to = output + outer * inner + first;
  Best best[STRIP / LANES];
  for (size_t part = 0; part < vectors; part++) {
    best[part].value = wasm_v128_xor(wasm_v128_load(from + part * LANES), flip);
    best[part].index = wasm_i32x4_const_splat(0);
  }
  for (size_t column = 0; task->round != 0 && column < width; column++) {
    best[column / LANES].value[column % LANES] = from[to[column] * inner + column] ^ search->flip;
    best[column / LANES].index[column % LANES] = to[column];
  }
  const Interval rows = round_part(task, length - 1);
  from += rows.begin * inner;
  for (size_t row = rows.begin + 1; row <= rows.end; row++) {
    from += inner;
    for (size_t part = 0; part < vectors; part++) {
      const v128_t value = wasm_v128_xor(wasm_v128_load(from + part * LANES), flip);
      best[part] = offer(is_float, best[part], value, wasm_i32x4_splat(row));
    }
  }
  for (size_t at = 0; at < width; at += LANES) {
    simd_store_some(to + at, best[at / LANES].index, width - at);
  }
}

ALWAYS_INLINE void search_strips(bool is_float, const Task* task, size_t begin, size_t end) {
  for (size_t item = begin; item < end; item++) search_strip(is_float, task, item);
}

#define FOR_BOTH_DTYPES(loop)                                                \
  static void loop##_of_ints(const Task* task, size_t begin, size_t end) {   \
    loop(false, task, begin, end);                                           \
  }                                                                          \
  static void loop##_of_floats(const Task* task, size_t begin, size_t end) { \
    loop(true, task, begin, end);                                            \
  }

FOR_BOTH_DTYPES(search_strips)
FOR_BOTH_DTYPES(search_rows)
FOR_BOTH_DTYPES(search_short_rows)

void arg_reduce_prepare(StepBuilder* step, const Node* node) {
  const Operand *x = node->inputs, *out = node->outputs;
  const ArgReduceParams* params = PARAMS(node, ArgReduceParams);
  const bool is_float = x->dtype == TFX_FLOAT32;
  const AxisView view = axis_view(x, params->axis);
  if (view.length == 0) {
    step_clear(step, out->buffer, operand_bytes(out));
    return;
  }
  RangeFunction* loop = is_float ? search_strips_of_floats : search_strips_of_ints;
  if (view.inner == 1 && view.length <= LANES) {
    loop = is_float ? search_short_rows_of_floats : search_short_rows_of_ints;
  } else if (view.inner == 1) {
    loop = is_float ? search_rows_of_floats : search_rows_of_ints;
  }
  const int32_t reversal = is_float ? INT32_MIN : -1;
  const Search search = {view, params->finds_least ? reversal : 0};
  step_add_rounds(step, loop, STEP_KEEP(step, search), view.outer * divide_up(view.inner, STRIP),
                  (uint64_t)view.length * min_size(view.inner, STRIP));
}
