/* to_rgba: an image [pixels, depth] -> int32 [pixels], each the four bytes of a canvas pixel.
 * float32 runs from 0 to 1 and int32 from 0 to 255. A depth of 1 is grey.
 * Parameter: the alpha byte, for an image that has none. */
#include "kernels/scalars.h"

enum { RGBA = 4, BRIGHTEST = 255 };

static int32_t full_scale(const Operand* image) {
  return image->dtype == TFX_FLOAT32 ? 1 : BRIGHTEST;
}

Status to_rgba_check(const Node* node) {
  const Operand* image = &node->inputs[0];
  WELL_FORMED(is_real(image) && image->rank == 2 && node->param_count == 1);
  WELL_FORMED(is_vector(&node->outputs[0], TFX_INT32, image->dims[0]));
  const int32_t depth = image->dims[1], top = full_scale(image);
  REQUIRE(depth == 1 || depth == 3 || depth == RGBA, "the depth must be 1, 3 or 4, but is %d",
          depth);
  for (size_t i = 0; i < image->size; i++) {
    const double value = real_at(image, i);
    REQUIRE(!(value < 0 || value > top),
            "values must be in the range [0 - %d], but the one at index %d is not", top,
            (int32_t)i);
  }
  return TFX_OK;
}

Status to_rgba_run(const Node* node) {
  const Operand* image = &node->inputs[0];
  const size_t depth = image->dims[1];
  const double scale = (double)BRIGHTEST / full_scale(image);
  uint8_t* to = node->outputs[0].data;
  for (size_t start = 0; start < image->size; start += depth, to += RGBA) {
    to[RGBA - 1] = (uint8_t)node->params[0];
    for (size_t channel = 0; channel < max_size(depth, 3); channel++) {
      const double level = real_at(image, depth == 1 ? start : start + channel) * scale + 0.5;
      to[channel] = level >= 0 ? (uint8_t)level : 0; /* NaN is black. */
    }
  }
  return TFX_OK;
}
