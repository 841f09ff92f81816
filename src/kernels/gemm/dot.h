#pragma once

#include <stddef.h>

/* The sum of a[i] * b[i], which does not drift however long it is. */
double dot_product(const float* a, const float* b, size_t count);
