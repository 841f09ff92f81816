#include "kernels/gemm/tile_rate.h"

#include "base/clock.h"
#include "base/memory.h"
#include "kernels/gemm/xnnpack.h"

enum { ROWS = 4 * MR, DEPTH_OF_TILE = 128, COLUMNS = WIDE_NR, MOST_TILES = 4000 };

/* Short of a millisecond, so that one tick of the coarsest common clock ends a timing. */
static const double SHORTEST_TIMING = 0.7;

typedef struct {
  _Alignas(CACHE_LINE) float weights[(DEPTH_OF_TILE + 1) * COLUMNS];
  float left[ROWS * DEPTH_OF_TILE], out[ROWS * COLUMNS];
} Operands;

/* Computes tiles until the clock has passed `*time` by more than `span`, and moves `*time` there.
 * Returns how many, or 0 if it gave up. */
static size_t compute_for(const Gemm* gemm, GemmRows rows, double span, double* time) {
  const double end = *time + span;
  for (size_t tiles = 1; tiles <= MOST_TILES; tiles++) {
    gemm_multiply(gemm, NULL, (Tile){0, ROWS, 0, COLUMNS}, rows);
    *time = clock_milliseconds();
    if (*time > end) return tiles;
  }
  return 0;
}

double tile_rate(bool wide) {
  Operands zeros = {0};
  const Gemm gemm = {.weights = {zeros.weights, DEPTH_OF_TILE, COLUMNS, NR},
                     .kernel = unrolled_microkernel(wide),
                     .block_columns = COLUMNS};
  const GemmRows rows = {zeros.left, DEPTH_OF_TILE, zeros.out, COLUMNS};
  /* A timing starts at a tick of the clock, and ends at one. */
  double time = clock_milliseconds();
  if (compute_for(&gemm, rows, 0, &time) == 0) return 0;
  const double start = time;
  const size_t tiles = compute_for(&gemm, rows, SHORTEST_TIMING, &time);
  return tiles != 0 ? (double)tiles / (time - start) : 0;
}
