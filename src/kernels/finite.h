/* The scan that tells whether a shortcut may multiply these values by zero. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool all_finite(const float* values, size_t count);
