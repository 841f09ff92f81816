/* The blocks that hold the values of tensors, which the statistics count. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns NULL when memory runs out. */
void* values_allocate(uint64_t bytes);

/* Returns a block for `longer` bytes whose start is to equal the `bytes` of `block`, or NULL. It is
 * that block itself if it has room that nothing has taken, and else a new one with room to spare.
 * Tensors that share a block thus start alike, and the values of each never change. */
void* values_grow(void* block, size_t bytes, size_t longer);

/* Whether values_grow has made the block, so that other tensors may share it. */
bool values_can_grow(void* block);

/* Undoes one values_allocate or values_grow. */
void values_free(void* block, size_t bytes);

size_t values_bytes(void);
size_t values_take_peak_bytes(void);
