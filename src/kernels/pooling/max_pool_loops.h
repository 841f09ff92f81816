/* Maxima over runs of windows. Neither padding nor a NaN ever wins, which rules out XNNPACK's
 * microkernels: there a NaN hides the values that it is compared with. */
#pragma once

#include "kernels/pooling/pool.h"

/* What the index of a maximum counts elements from. */
typedef enum { IN_IMAGE, IN_BATCH, IN_FILTER } IndexOrigin;

/* Values are float32 or int32. `indices` may be NULL, but not beside a filter. */
typedef struct {
  bool is_float;
  const int32_t *in, *filter;
  int32_t *out, *indices;
  IndexOrigin origin;
  bool last_wins;
} Maxima;

void pool_maxima(const Maxima* job, const PoolRun* run);
