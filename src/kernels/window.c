#include "kernels/window.h"

Status window_check(const Node* node, const Operand* in, const Operand* out, size_t extra_params) {
  WELL_FORMED((in->rank == 4 || in->rank == 5) && out->rank == in->rank);
  WELL_FORMED(in->dims[0] == out->dims[0]);
  WELL_FORMED(node->param_count == window_param_count(in) + extra_params);
  const Window window = window_of(node, in, out);
  int64_t taps = 1;
  for (size_t index = 0; index < WINDOW_AXES; index++) {
    const WindowAxis* axis = &window.axes[index];
    REQUIRE(axis->size > 0, "the window size must be positive, but is %d", axis->size);
    REQUIRE(axis->stride > 0, "the stride must be positive, but is %d", axis->stride);
    REQUIRE(axis->dilation > 0, "the dilation must be positive, but is %d", axis->dilation);
    const int64_t pad = axis->pad < 0 ? -(int64_t)axis->pad : axis->pad;
    const int64_t reach = (int64_t)axis->out * axis->stride + (int64_t)axis->size * axis->dilation;
    taps *= axis->size;
    REQUIRE(reach <= INT32_MAX - pad - axis->in && taps <= INT32_MAX,
            "the window, stride, dilation or padding is too large for 32-bit positions");
  }
  return TFX_OK;
}

Window window_of(const Node* node, const Operand* in, const Operand* out) {
  Window window = {.batch = in->dims[0], .axes = {{1, 1, 1, 1, 1, 0}}};
  const int32_t spatial = in->rank - 2;
  for (int32_t index = 0; index < spatial; index++) {
    const int32_t* params = node->params + (size_t)index * WINDOW_PARAMS;
    window.axes[WINDOW_AXES - spatial + index] = (WindowAxis){
        .in = in->dims[1 + index],
        .out = out->dims[1 + index],
        .size = params[WINDOW_SIZE],
        .stride = params[WINDOW_STRIDE],
        .dilation = params[WINDOW_DILATION],
        .pad = params[WINDOW_PAD],
    };
  }
  return window;
}
