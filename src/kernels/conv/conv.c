/* conv: x [batch, spatial..., in], filter [spatial..., in, out]. */
#include "kernels/conv/conv.h"

#include "kernels/conv/border.h"
#include "kernels/conv/huge_filter.h"
#include "kernels/finite.h"
#include "kernels/kernels.h"

Status conv_shapes_check(const Node* node, const Operand* x, const Operand* filter,
                         const Operand* y, bool depthwise) {
  TRY(window_check(node, x, y, 0));
  const int32_t rank = x->rank;
  WELL_FORMED(x->dtype == TFX_FLOAT32 && y->dtype == TFX_FLOAT32);
  WELL_FORMED(is_kind(filter, TFX_FLOAT32, rank) && (rank == 4 || !depthwise));
  for (int32_t axis = 0; axis < rank - 2; axis++) {
    WELL_FORMED(filter->dims[axis] == PARAMS(node, WindowParams)[axis].size);
  }
  const int32_t inputs = filter->dims[rank - 2];
  REQUIRE(x->dims[rank - 1] == inputs, "the input has %d channels, but the filter takes %d",
          x->dims[rank - 1], inputs);
  const int32_t outputs = filter->dims[rank - 1] * (depthwise ? inputs : 1);
  REQUIRE(y->dims[rank - 1] == outputs, "the output has %d channels, but the filter gives %d",
          y->dims[rank - 1], outputs);
  return TFX_OK;
}

Status conv_check(const Node* node) {
  return conv_shapes_check(node, &node->inputs[0], &node->inputs[1], node->outputs, false);
}

void conv_set_strides(Conv* conv, size_t pixel_stride) {
  conv->image_stride = pixel_stride;
  for (size_t axis = WINDOW_AXES; axis-- > 0;) {
    conv->out_strides[axis] = conv->image_stride;
    conv->image_stride *= conv->window.axes[axis].out;
  }
}

bool conv_output_is_even(const Conv* conv) {
  size_t stride = conv->out_strides[WIDTH];
  for (size_t axis = WINDOW_AXES; axis-- > 0; stride *= conv->window.axes[axis].out) {
    if (conv->window.axes[axis].out > 1 && conv->out_strides[axis] != stride) return false;
  }
  return conv->image_stride == stride;
}

TileGrid conv_tile_grid(const Conv* conv, const Gemm* gemm) {
  const size_t pixels = window_output_pixels(&conv->window);
  const size_t rows = conv_output_is_even(conv) ? pixels : (size_t)conv->window.axes[WIDTH].out;
  return tile_grid(gemm, pixels / rows, rows);
}

static const Path conv_paths[] = {
    /* An indirect GEMM reads each window through pointers, and takes any shape. */
    {"igemm", NULL, igemm_cycles, igemm_prepare},
    /* The windows of a 1x1 filter need no pointers, and the direct GEMM can skip zeros. */
    {"pointwise", pointwise_applies, pointwise_cycles, pointwise_prepare},
    /* For a 4x4 tile, 36 products replace the 144 of a 3x3 filter. */
    {"winograd", winograd_applies, winograd_cycles, winograd_prepare},
    /* It saves half as much, but its transforms stay cheap with few channels. */
    {"winograd_rows", winograd_rows_applies, winograd_rows_cycles, winograd_rows_prepare},
    /* Needs no packed filter, for a model whose filters outgrow the cache. */
    {"streamed", streamed_conv_applies, streamed_conv_cycles, streamed_conv_prepare},
};

void conv_take_path(StepBuilder* step, const Conv* conv) {
  TAKE_PATH(step, conv_paths, conv);
  if (window_is_padded(&conv->window)) {
    border_fallback_prepare(step, conv, prepare_non_finite_flag(step, conv->filter));
  }
}

void conv_prepare(StepBuilder* step, const Node* node) {
  /* A weight that the cache cannot keep is read, written and read again in each run. */
  enum { CYCLES_TO_PACK_AGAIN = 4 };
  if (huge_filter_prepare(step, node)) return;
  const Operand *x = node->inputs, *out = node->outputs;
  Conv conv = {.window = window_of(node, x, out),
               .filter = &node->inputs[1],
               .in = x->buffer,
               .out = out->buffer,
               .epilogue = epilogue_prepare(step, node)};
  conv.view = filter_view(&conv.window, channels_of(x), channels_of(out));
  conv_set_strides(&conv, channels_of(out));
  if (step_lacks_room(step, conv.filter)) {
    conv.packing_cycles = (uint64_t)conv.filter->size * CYCLES_TO_PACK_AGAIN;
  }
  conv_take_path(step, &conv);
}
