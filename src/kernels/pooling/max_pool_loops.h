/* Maxima over runs of windows. Neither padding nor a NaN ever wins, as on the cpu backend. */
#pragma once

#include "kernels/pooling/pool.h"

/* Values are float32 or int32. `indices` may be NULL, but not beside a filter. */
typedef struct {
  bool is_float;
  const int32_t *in, *filter;
  int32_t *out, *indices;
  IndexOrigin origin;
} Maxima;

void pool_maxima(const Maxima* job, const PoolRun* run);
