/* The inner loops of products in 8 bits. */
#include "kernels/gemm/int8.h"
#include "kernels/width.h"

enum { MOST_STREAMS = 4, TURN_VECTORS = INT8_TURN / LANE_TERMS };

/* What a kernel keeps in registers. */
typedef struct {
  const QuantizedInput* rows[WIDE_INT8_MR];
  const int8_t* panels[MOST_STREAMS];
  v128_t sums[MOST_STREAMS][WIDE_INT8_MR];
} Registers;

#ifdef __wasm_relaxed_simd__

ALWAYS_INLINE v128_t load_weights(const int8_t* weights) {
  return wasm_v128_load(weights);
}

#else

ALWAYS_INLINE v128_t load_weights(const int8_t* weights) {
  return wasm_i16x8_load8x8(weights);
}

#endif

ALWAYS_INLINE void add_terms(Registers* held, size_t rows, size_t streams, size_t terms) {
  UNROLL
  for (size_t term = 0; term < terms; term += LANE_TERMS) {
    v128_t weights[MOST_STREAMS];
    UNROLL
    for (size_t i = 0; i < streams; i++)
      weights[i] = load_weights(held->panels[i] + term * INT8_NR);
    UNROLL
    for (size_t row = 0; row < rows; row++) {
      const v128_t inputs = wasm_v128_load32_splat(held->rows[row] + term);
      UNROLL
      for (size_t i = 0; i < streams; i++) {
        held->sums[i][row] = in_order(add_products(held->sums[i][row], weights[i], inputs));
      }
    }
  }
}

#ifdef __wasm_relaxed_simd__

enum { X86_TERMS = INT8_TURN };

/* Most x86 processors need three instructions for add_products. Here two of them serve a whole
 * turn, as the scales of the weights keep its sums within 16 bits. Weights without that bound need
 * `widens_pairs`, which is still nearly twice as fast as what V8 makes of add_products. */
ALWAYS_INLINE void add_x86_terms(Registers* held, size_t rows, size_t streams, bool widens_pairs,
                                 v128_t ones, volatile v128_t* anchor) {
  UNROLL
  for (size_t stream = 0; stream < streams; stream++) {
    v128_t weights[TURN_VECTORS];
    UNROLL
    for (size_t i = 0; i < TURN_VECTORS; i++) {
      weights[i] = load_weights(held->panels[stream] + i * sizeof(v128_t));
    }
    UNROLL
    for (size_t row = 0; row < rows; row++) {
      v128_t halves, *sum = &held->sums[stream][row];
      UNROLL
      for (size_t i = 0; i < TURN_VECTORS; i++) {
        const v128_t inputs = wasm_v128_load32_splat(held->rows[row] + i * LANE_TERMS);
        const v128_t pairs = wasm_i16x8_relaxed_dot_i8x16_i7x16(weights[i], inputs);
        halves = in_order(i == 0 || widens_pairs ? pairs : wasm_i16x8_add(halves, pairs));
        if (widens_pairs || i + 1 == TURN_VECTORS) {
          *sum = in_order(wasm_i32x4_add(*sum, wasm_i32x4_dot_i16x8(halves, ones)));
        }
      }
      /* Without a store, V8 keeps the inputs for the next stream, or before version 13 loads all
       * of a turn first. Either spills the sums. */
      *anchor = *sum;
    }
  }
}

#else

/* V8 before version 13 loads all of a turn first, and x86 has the registers only for a short one.
 */
enum { X86_TERMS = LANE_TERMS };

ALWAYS_INLINE void add_x86_terms(Registers* held, size_t rows, size_t streams, bool widens_pairs,
                                 v128_t ones, const v128_t* anchor) {
  (void)widens_pairs, (void)ones, (void)anchor;
  add_terms(held, rows, streams, X86_TERMS);
}

#endif

typedef enum { PLAIN, X86, PAIRS, WIDE } Form;

/* The processor fetches several long streams of weights faster than one. So the columns are cut
 * into parts, and a panel of each goes at once. A wide tile needs its panels side by side. */
ALWAYS_INLINE void multiply_rows(const Int8Block* block, size_t rows, Form form) {
  const size_t streams = rows <= 2 || form == WIDE ? MOST_STREAMS : 2;
  const size_t apart = form == WIDE ? INT8_NR : block->columns / streams;
  const size_t step = form == WIDE ? streams * INT8_NR : INT8_NR;
  const size_t terms = form == X86 ? X86_TERMS : 4 * LANE_TERMS;
  /* V8 would build a constant anew in each turn. */
  static const volatile int16_t one = 1;
  const v128_t ones = wasm_i16x8_splat(one);
  Registers held;
  const int8_t* first = block->weights;
  int32_t* end = block->sums + (form == WIDE ? block->columns : apart);
  NO_UNROLL
  for (int32_t* out = block->sums; out != end; out += step, first += step * block->depth) {
    UNROLL
    for (size_t i = 0; i < streams; i++) held.panels[i] = HELD(first + i * apart * block->depth);
    UNROLL
    for (size_t i = 0; i < rows * streams; i++) held.sums[i / rows][i % rows] = wasm_i32x4_splat(0);
    UNROLL
    for (size_t row = 0; row < rows; row++)
      held.rows[row] = HELD(block->inputs + row * block->depth);
    const QuantizedInput* last = held.rows[0] + block->depth;
    NO_UNROLL
    do {
      if (form == X86 || form == PAIRS) {
        add_x86_terms(&held, rows, streams, form == PAIRS, ones, (v128_t*)out);
      } else {
        add_terms(&held, rows, streams, terms);
      }
      UNROLL
      for (size_t i = 0; i < streams; i++) held.panels[i] = HELD(held.panels[i] + terms * INT8_NR);
      UNROLL
      for (size_t row = 0; row < rows; row++) held.rows[row] = HELD(held.rows[row] + terms);
    } while (held.rows[0] != last);
    int32_t* to = HELD(out);
    UNROLL
    for (size_t i = 0; i < rows * streams; i++) {
      wasm_v128_store(to + i / streams * INT8_SUMS_STRIDE + i % streams * apart,
                      held.sums[i % streams][i / streams]);
    }
  }
}

#define KERNEL(name, form, rows)                      \
  static void name##_##rows(const Int8Block* block) { \
    multiply_rows(block, rows, form);                 \
  }
#define KERNELS(name, form) \
  KERNEL(name, form, 2)     \
  KERNEL(name, form, 4)     \
  static const Int8Kernels name = {INT8_MR, {name##_2, name##_2, name##_4, name##_4}};

KERNELS(int8_plain, PLAIN)
KERNELS(int8_x86, X86)
KERNELS(int8_pairs, PAIRS)
KERNEL(int8_wide, WIDE, 4)
KERNEL(int8_wide, WIDE, 5)

/* One or two rows only wait for their weights. */
static const Int8Kernels int8_wide = {
    WIDE_INT8_MR, {int8_plain_2, int8_plain_2, int8_wide_4, int8_wide_4, int8_wide_5}};

#ifdef __wasm_relaxed_simd__

/* Whether the engine takes the 7-bit operand as this byte's value. It may choose what a byte with
 * its top bit set means, but has to keep to its choice. */
__attribute__((noinline)) static bool multiplies_exactly(int32_t input) {
  const volatile int8_t weight = INT8_MIN, byte = (int8_t)input;
  const v128_t sums =
      add_products(wasm_i32x4_splat(0), wasm_i8x16_splat(weight), wasm_i8x16_splat(byte));
  return wasm_i32x4_extract_lane(sums, 0) == LANE_TERMS * INT8_MIN * input;
}

InputRange choose_input_range(StepBuilder* step) {
  const int32_t steps = 2 * LARGEST_INT8;
  const bool is_unsigned = multiplies_exactly(steps);
  if (!is_unsigned && !multiplies_exactly(-LARGEST_INT8)) return SEVEN_BITS;
  if (!take_option(step, "whole_bytes", true)) return SEVEN_BITS;
  return (InputRange){is_unsigned ? 0 : -LARGEST_INT8, steps};
}

const Int8Kernels* choose_int8_kernels(StepBuilder* step, size_t rows) {
  if (rows > 2 && take_wide(step)) return &int8_wide;
  return take_option(step, "sums_in_16_bits", step->engine->is_x86) ? &int8_x86 : &int8_plain;
}

const Int8Kernels* choose_full_int8_kernels(StepBuilder* step, size_t rows, InputRange range) {
  if (rows > 2 && take_wide(step)) return &int8_wide;
  return range.steps == LARGEST_INT8 ? &int8_pairs : &int8_plain;
}

#else

InputRange choose_input_range(StepBuilder* step) {
  (void)step;
  return (InputRange){0, 2 * LARGEST_INT8};
}

const Int8Kernels* choose_int8_kernels(StepBuilder* step, size_t rows) {
  (void)rows, (void)int8_pairs, (void)int8_wide;
  const Engine* engine = step->engine;
  return take_option(step, "short_turns", engine->is_x86 && !engine->large_tiles) ? &int8_x86
                                                                                  : &int8_plain;
}

const Int8Kernels* choose_full_int8_kernels(StepBuilder* step, size_t rows, InputRange range) {
  (void)range;
  return choose_int8_kernels(step, rows);
}

#endif
