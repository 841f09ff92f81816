/* All allocation. Only the calling thread allocates: a worker never does. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Every block can be read, but not written, this far past its end, as XNNPACK and our vector
 * loops require. */
enum { READ_SLACK = 32, CACHE_LINE = 64 };

/* Returns an aligned block, or NULL with the cause reported. Sizes are 64-bit so that a product
 * that overflows 32 bits is refused rather than wrapped. */
void* memory_allocate(uint64_t bytes);
void memory_free(void* block);

/* A pointer beside a block, for its owner's use. It starts as NULL. */
void** memory_tag(void* block);

/* Makes room for `count` items in a growing array, and returns it. NULL leaves it as it was. */
void* memory_reserve(void* items, size_t* capacity, size_t count, size_t item_bytes);

/* Names a function that frees what it can, to be called before an allocation is refused. */
void memory_on_shortage(void (*free_some)(void));

void memory_fail_allocation(uint32_t nth);
