#pragma once

#include <stdbool.h>

/* How many times in a millisecond the unrolled GEMM computes a small tile, at one of its widths. It
 * takes about a millisecond to find out. Returns 0 if the clock does not move. */
double tile_rate(bool wide);
