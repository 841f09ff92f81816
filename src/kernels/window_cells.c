#include "kernels/window_cells.h"

Cells cells_of(const Window* window, size_t output_pixel) {
  Cells cells = {.image = output_pixel, .count = 1};
  for (size_t index = WINDOW_AXES; index-- > 0; cells.image /= window->axes[index].out) {
    const WindowAxis* axis = &window->axes[index];
    const int32_t position = (int32_t)(cells.image % axis->out);
    cells.origin[index] = window_origin(axis, position);
    cells.taps[index] = window_taps(axis, position);
    cells.count *= cells.taps[index].end - cells.taps[index].begin;
  }
  return cells;
}

Cell cell_at(const Window* window, const Cells* cells, size_t number) {
  Cell cell = {0, 0}, stride = {1, 1};
  for (size_t index = WINDOW_AXES; index-- > 0;) {
    const WindowAxis* axis = &window->axes[index];
    const size_t extent = cells->taps[index].end - cells->taps[index].begin;
    const size_t tap = cells->taps[index].begin + number % extent;
    cell.pixel += (cells->origin[index] + tap * axis->dilation) * stride.pixel;
    cell.tap += tap * stride.tap;
    stride = (Cell){stride.pixel * axis->in, stride.tap * axis->size};
    number /= extent;
  }
  cell.pixel += cells->image * stride.pixel;
  return cell;
}
