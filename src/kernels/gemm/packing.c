#include "kernels/gemm/packing.h"

#include <string.h>

#include "kernels/registers.h"

/* Rows that are packed across all panels before the next ones, so that each cache line of the
 * source is fetched once. */
enum { ROW_BLOCK = 16 };

WeightsView filter_view(const Window* window, size_t inputs, size_t outputs) {
  WeightsView view = matrix_view(inputs, outputs, false);
  size_t stride = inputs * outputs;
  for (size_t axis = WINDOW_AXES; axis-- > 0;) {
    view.taps[axis] = window->axes[axis].size;
    view.tap_strides[axis] = (ptrdiff_t)stride;
    stride *= view.taps[axis];
  }
  return view;
}

ptrdiff_t view_tap_offset(const WeightsView* view, size_t tap) {
  ptrdiff_t offset = view->offset;
  for (size_t axis = WINDOW_AXES; axis-- > 0; tap /= view->taps[axis]) {
    offset += (ptrdiff_t)(tap % view->taps[axis]) * view->tap_strides[axis];
  }
  return offset;
}

/* Up to four columns of some rows of a full panel. Missing columns become zero. */
static void pack_quad(const float* from, const WeightsView* view, size_t rows, size_t columns,
                      float* to) {
  const ptrdiff_t down = view->input_stride;
  const ptrdiff_t across = view->output_stride;
  size_t row = 0;
  if (across == 1) {
    for (; row < rows; row++, from += down, to += NR) {
      wasm_v128_store(to, simd_keep_first(wasm_v128_load(from), columns));
    }
  } else if (down == 1 && columns >= LANES) {
    for (; row + LANES <= rows; row += LANES, from += LANES) {
      v128_t block[LANES];
      UNROLL
      for (ptrdiff_t i = 0; i < LANES; i++) block[i] = wasm_v128_load(from + i * across);
      simd_transpose(block);
      UNROLL
      for (size_t i = 0; i < LANES; i++, to += NR) {
        wasm_v128_store(to, block[i]);
      }
    }
  }
  for (; row < rows; row++, from += down, to += NR) {
    float lanes[LANES] = {0};
    for (size_t i = 0; i < min_size(columns, LANES); i++) lanes[i] = from[(ptrdiff_t)i * across];
    wasm_v128_store(to, wasm_v128_load(lanes));
  }
}

/* Some rows of the view, which lie at an even stride. */
typedef struct {
  const float* from;
  size_t first, count;
} RowBlock;

/* Whole panels of a matrix whose columns lie side by side. */
__attribute__((noinline)) static void copy_panels(const float* from, Stride down, size_t rows,
                                                  size_t columns, float* to, Stride panel_stride) {
  NO_UNROLL
  for (const float* end = from + columns; from != end; from += NR, to = advance(to, panel_stride)) {
    const float* row = from;
    NO_UNROLL
    for (float *at = to, *last = to + rows * NR; at != last; at += NR, row = advance(row, down)) {
      at = in_register(at);
      row = in_register(row);
      wasm_v128_store(at, wasm_v128_load(row));
      wasm_v128_store(at + LANES, wasm_v128_load(row + LANES));
    }
  }
}

static void pack_full_rows(RowBlock rows, const WeightsView* view, size_t begin, size_t end,
                           PackedWeights packed) {
  if (view->output_stride == 1) {
    const size_t whole = (end - begin) & -NR;
    copy_panels(rows.from + begin, stride_of(view->input_stride), rows.count, whole,
                packed_at(packed, rows.first, begin), stride_of(panel_floats(packed)));
    begin += whole;
  }
  for (size_t column = begin; column < round_up(end, NR); column += LANES) {
    float* quad = packed_at(packed, rows.first, column);
    if (column < end) {
      const float* from = rows.from + (ptrdiff_t)column * view->output_stride;
      pack_quad(from, view, rows.count, end - column, quad);
    } else {
      for (size_t i = 0; i < rows.count; i++) wasm_v128_store(quad + i * NR, wasm_f32x4_splat(0));
    }
  }
}

static void pack_narrow_rows(RowBlock rows, const WeightsView* view, size_t begin, size_t end,
                             PackedWeights packed) {
  for (size_t column = begin; column < round_up(end, NARROW_NR); column++) {
    const size_t lane = column % NARROW_NR;
    float* to = panel_at(packed, column - lane) + NARROW_NR + lane * LANES;
    for (size_t i = 0, row = rows.first; i < rows.count; i++, row++) {
      const ptrdiff_t at =
          (ptrdiff_t)i * view->input_stride + (ptrdiff_t)column * view->output_stride;
      to[row / LANES * LANES * NARROW_NR + row % LANES] = column < end ? rows.from[at] : 0;
    }
  }
}

void pack_block(const float* data, const WeightsView* view, size_t row, size_t end_row,
                size_t begin, size_t end, PackedWeights packed) {
  for (size_t first = begin; row == 0 && first < end; first += packed.nr) {
    memset(panel_at(packed, first), 0, packed.nr * sizeof(float));
  }
  while (row < end_row) {
    const size_t input = row % view->inputs;
    const RowBlock rows = {
        data + view_tap_offset(view, row / view->inputs) + (ptrdiff_t)input * view->input_stride,
        row, min_size(min_size(ROW_BLOCK, end_row - row), view->inputs - input)};
    (packed.nr == NR ? pack_full_rows : pack_narrow_rows)(rows, view, begin, end, packed);
    row += rows.count;
  }
}
