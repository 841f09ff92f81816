/* Stands in for malloc and free in the runtime. Every block starts out poisoned, and its margins
 * are checked when it is freed: ASan alone would allow writes to the slack that may only be read.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A NaN as a float, far out of range as an index, and no bool in any byte. The low byte varies. */
enum { POISON = 0x7fc5a500 };

/* Refuses blocks that no test needs, so that a fuzzed size fails quickly. */
void* guarded_malloc(size_t bytes);
void guarded_free(void* block);

typedef struct {
  size_t made, live;
} HeapCounts;

HeapCounts heap_counts(void);
