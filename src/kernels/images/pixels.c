/* Conversions between images [pixels, depth] and canvas pixels. A canvas pixel is the four bytes
 * red, green, blue and alpha. Both kernels work on groups of four pixels, which are one vector on
 * the canvas's side. */
#include <string.h>

#include "kernels/kernels.h"
#include "kernels/scalars.h"
#include "kernels/simd.h"

enum {
  RGB = 3,
  RGBA = 4,
  ALPHA = 3,
  BRIGHTEST = 255,
  VECTOR_BYTES = 16,
  ZERO_BYTE = 0xff, /* As an index of a swizzle, this gives a zero. */
  CYCLES_PER_PIXEL = 2,
};

/* For each of the image's vectors in a group, the swizzle that moves its channels' bytes. */
typedef struct {
  uint8_t bytes[RGBA][VECTOR_BYTES];
} Swizzles;

ALWAYS_INLINE v128_t swizzled(v128_t x, const Swizzles* swizzles, size_t vector) {
  return wasm_i8x16_swizzle(x, wasm_v128_load(swizzles->bytes[vector]));
}

/* from_rgba: uint8 [pixels, 4] -> uint8 [pixels, depth], the first `depth` bytes of each pixel. */
Status from_rgba_check(const Node* node) {
  const Operand *canvas = node->inputs, *image = node->outputs;
  WELL_FORMED(is_kind(canvas, TFX_UINT8, 2) && canvas->dims[1] == RGBA && node->param_count == 0);
  WELL_FORMED(is_kind(image, TFX_UINT8, 2) && image->dims[1] <= RGBA);
  WELL_FORMED(image->dims[0] == canvas->dims[0]);
  return TFX_OK;
}

static void drop_channels(const Task* task, size_t begin, size_t end) {
  const size_t depth = task->node->outputs->dims[1];
  uint8_t kept[VECTOR_BYTES] = {0};
  COMPACT_LOOP
  for (size_t i = 0; i < LANES * depth; i++) kept[i] = i / depth * RGBA + i % depth;
  const v128_t swizzle = wasm_v128_load(kept);
  const uint8_t* from = (const uint8_t*)input_data(task, 0) + begin * RGBA;
  uint8_t* to = (uint8_t*)output_data(task, 0) + begin * depth;
  const uint8_t* stop = to + (end - begin) * depth;
  /* The next group overwrites the excess of each vector. */
  for (; stop - to >= VECTOR_BYTES; from += VECTOR_BYTES, to += LANES * depth) {
    wasm_v128_store(to, wasm_i8x16_swizzle(wasm_v128_load(from), swizzle));
  }
  for (; to < stop; from += RGBA, to += depth) memcpy(to, from, depth);
}

void from_rgba_prepare(StepBuilder* step, const Node* node) {
  step_add(step, drop_channels, NULL, node->inputs->dims[0], 1);
}

/* Whether none of `count` words, taken as unsigned, is above the limit. */
static bool all_at_most(const uint32_t* words, size_t count, uint32_t limit) {
  const v128_t limits = wasm_u32x4_splat(limit);
  v128_t largest = limits;
  for (; count >= LANES; count -= LANES, words += LANES)
    largest = wasm_u32x4_max(largest, wasm_v128_load(words));
  largest = wasm_u32x4_max(largest, simd_keep_first(wasm_v128_load(words), count));
  return wasm_i32x4_all_true(wasm_i32x4_eq(largest, limits));
}

/* to_rgba: an image [pixels, depth] -> int32 [pixels], of canvas pixels. float32 runs from 0 to 1
 * and int32 from 0 to 255. A depth of 1 is grey, and NaN is black. */
Status to_rgba_check(const Node* node) {
  const Operand* image = &node->inputs[0];
  const bool is_float = image->dtype == TFX_FLOAT32;
  WELL_FORMED((is_float || image->dtype == TFX_INT32) && image->rank == 2);
  WELL_FORMED(is_vector(&node->outputs[0], TFX_INT32, image->dims[0]));
  WELL_FORMED(HAS_PARAMS(node, ToRgbaParams));
  const int32_t depth = image->dims[1], top = is_float ? 1 : BRIGHTEST;
  REQUIRE(depth == 1 || depth == RGB || depth == RGBA, "the depth must be 1, 3 or 4, but is %d",
          depth);

  /* As unsigned words, the values from 0 to the top come first in either dtype. NaN and -0 are
   * allowed too, but they are rare, so they may take the slow way. */
  const uint32_t bits_of_one = 0x3f800000;
  if (all_at_most(image->data, image->size, is_float ? bits_of_one : BRIGHTEST)) return TFX_OK;
  COMPACT_LOOP
  for (size_t i = 0; i < image->size; i++) {
    const double value = real_at(image, i);
    REQUIRE(!(value < 0 || value > top),
            "values must be in the range [0 - %d], but the one at index %d is not", top,
            (int32_t)i);
  }
  return TFX_OK;
}

/* Leaves Math.round(255 * x) in the low byte of each lane. That product is not exact in float32,
 * but 256 * x is, so this rounds the latter, and steps down where taking x away crosses a half. */
ALWAYS_INLINE v128_t rounded_levels(v128_t values) {
  const v128_t x = wasm_f32x4_pmax(wasm_f32x4_const_splat(0), values);
  const v128_t scaled = wasm_f32x4_mul(x, wasm_f32x4_const_splat(BRIGHTEST + 1));
  /* Adding 2^23 rounds to an integer, which then stands in the low bits. */
  const v128_t shift = wasm_f32x4_const_splat(0x1p23f);
  const v128_t rounded = wasm_f32x4_add(scaled, shift);
  const v128_t excess = wasm_f32x4_sub(scaled, wasm_f32x4_sub(rounded, shift));
  const v128_t margin = wasm_f32x4_add(excess, wasm_f32x4_const_splat(0.5f));
  return wasm_i32x4_add(rounded, wasm_f32x4_lt(margin, x));
}

static Swizzles packing_swizzles(size_t depth) {
  Swizzles swizzles;
  memset(&swizzles, ZERO_BYTE, sizeof swizzles);
  COMPACT_LOOP
  for (size_t byte = 0; byte < VECTOR_BYTES; byte++) {
    const size_t channel = byte % RGBA;
    if (channel == ALPHA && depth != RGBA) continue;
    const size_t i = byte / RGBA * depth + (depth == 1 ? 0 : channel);
    swizzles.bytes[i / LANES][byte] = i % LANES * sizeof(int32_t);
  }
  return swizzles;
}

ALWAYS_INLINE void pack_range(const Task* task, size_t depth, size_t begin, size_t end) {
  const bool is_float = task->node->inputs[0].dtype == TFX_FLOAT32;
  const uint32_t alpha_byte = depth == RGBA ? 0 : PARAMS(task->node, ToRgbaParams)->alpha;
  const Swizzles swizzles = packing_swizzles(depth);
  const v128_t alpha = wasm_u32x4_splat(alpha_byte << 8 * ALPHA);
  const int32_t* from = (const int32_t*)input_data(task, 0) + begin * depth;
  int32_t* pixels = output_data(task, 0);
  int32_t last_group[LANES * RGBA] = {0};
  for (size_t pixel = begin; pixel < end; pixel += LANES) {
    const size_t left = end - pixel;
    if (left < LANES) from = memcpy(last_group, from, left * depth * sizeof *from);
    v128_t group = alpha;
    for (size_t vector = 0; vector < depth; vector++, from += LANES) {
      const v128_t values = wasm_v128_load(from);
      const v128_t levels = is_float ? rounded_levels(values) : values;
      group = wasm_v128_or(group, swizzled(levels, &swizzles, vector));
    }
    simd_store_some(pixels + pixel, group, left);
  }
}

static void pack_pixels(const Task* task, size_t begin, size_t end) {
  const size_t depth = task->node->inputs[0].dims[1];
  if (depth == RGB) {
    pack_range(task, RGB, begin, end);
  } else {
    pack_range(task, depth, begin, end);
  }
}

void to_rgba_prepare(StepBuilder* step, const Node* node) {
  step_add(step, pack_pixels, NULL, node->outputs[0].size, CYCLES_PER_PIXEL);
}
