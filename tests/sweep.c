#include "sweep.h"

int32_t random_edge_size(void) {
  static const int32_t edges[] = {2, 2, 4, 6, 8, 12, 16, 24, 32};
  return PICK(edges) + random_int(-1, 1);
}

/* Half of the windows are the squares that have kernels of their own. */
void draw_window(Call* call, int32_t in_channels, int32_t out_channels, bool may_dilate) {
  const bool is_common = random_int(0, 1);
  const int32_t common_size = 1 + 2 * random_int(0, 2), common_stride = random_int(1, 2);
  Value in = FLOATS(random_int(1, 2), 0, 0, in_channels);
  Value out = FLOATS(in.dims[0], 0, 0, out_channels);
  for (size_t axis = 1; axis <= 2; axis++) {
    int32_t* params = call->params + (axis - 1) * WINDOW_PARAMS;
    params[WINDOW_SIZE] = is_common ? common_size : random_int(1, 4);
    params[WINDOW_STRIDE] = is_common ? common_stride : random_int(1, 4);
    params[WINDOW_DILATION] = is_common || !may_dilate ? 1 : random_int(1, 3);
    const int32_t span = (params[WINDOW_SIZE] - 1) * params[WINDOW_DILATION] + 1;
    params[WINDOW_PAD] = random_int(0, span / 2);
    const int32_t padding = params[WINDOW_PAD] + random_int(0, span / 2);
    in.dims[axis] = (span > padding ? span - padding : 1) + random_int(0, 14);
    out.dims[axis] = (in.dims[axis] + padding - span) / params[WINDOW_STRIDE] + 1;
  }
  call->param_count = 2 * WINDOW_PARAMS;
  call->operands[0] = in;
  for (int32_t i = 0; i < call->output_count; i++) call->operands[call->input_count + i] = out;
}

NAIVE Position position_of(const int32_t dims[4], size_t index) {
  const size_t pixel = index / dims[3], row = pixel / dims[2];
  return (Position){row / dims[1], row % dims[1], pixel % dims[2], index % dims[3]};
}

NAIVE static int32_t coordinate(const int32_t* params, int32_t position, int32_t tap) {
  return position * params[WINDOW_STRIDE] - params[WINDOW_PAD] + tap * params[WINDOW_DILATION];
}

NAIVE int32_t pixel_under_tap(const Call* call, Position at, int32_t tap) {
  const int32_t* in = call->operands[0].dims;
  const int32_t* across = call->params + WINDOW_PARAMS;
  const int32_t y = coordinate(call->params, at.y, tap / across[WINDOW_SIZE]);
  const int32_t x = coordinate(across, at.x, tap % across[WINDOW_SIZE]);
  return y < 0 || y >= in[1] || x < 0 || x >= in[2] ? -1 : (at.batch * in[1] + y) * in[2] + x;
}
