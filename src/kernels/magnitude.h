/* Scans that tell whether a shortcut is safe for some values. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

/* The largest absolute value, or NaN if any value is NaN. */
float largest_magnitude(const float* values, size_t count);

static inline bool all_finite(const float* values, size_t count) {
  return isfinite(largest_magnitude(values, count));
}
