/* The cells of one output pixel's window that lie inside the input, numbered in row-major order. A
 * loop can so take any part of a window that is too large to be listed. */
#pragma once

#include "ir/window.h"

typedef struct {
  size_t image, count;
  int32_t origin[WINDOW_AXES];
  TapRange taps[WINDOW_AXES];
} Cells;

typedef struct {
  size_t pixel; /* Of the input. */
  size_t tap;   /* Of the filter. */
} Cell;

Cells cells_of(const Window* window, size_t output_pixel);
Cell cell_at(const Window* window, const Cells* cells, size_t number);
