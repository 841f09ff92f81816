/* The inner loops of the strided copy. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Addresses and strides are unsigned and wrap, so that a stride can be negative or above 2 GB. */
typedef uintptr_t Address;

/* Strides are in bytes. */
typedef struct {
  size_t count, to, from;
} CopyAxis;

/* Rows of columns of cells, each cell a run of bytes that is contiguous on both sides. */
typedef struct {
  Address to, from;
  CopyAxis rows, columns;
  size_t cell_bytes;
} Plane;

/* Picks the loop that suits the plane, which should fit the first-level cache. */
void copy_plane(Plane plane);

/* The same for a row of like planes, the first of which is given. */
void copy_planes(Plane plane, CopyAxis planes);

/* Writes word i of each of 2 to 4 `streams` side by side at to + i * to_stride, for i < count. */
void interleave_words(Address to, size_t to_stride, const Address* streams, size_t stream_count,
                      size_t count);
