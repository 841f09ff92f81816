/* The one place that decides whether work is split over threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Computes items [begin, end). `thread` is below thread_count(), and no two running tasks share
 * it. A task cannot fail, allocate or call parallel_for, and has 128 KB of stack. */
typedef void (*RangeTask)(const void* context, size_t begin, size_t end, size_t thread);

/* Covers [0, count) with calls of `task`. `item_cost` is a rough count of cycles per item. */
void parallel_for(size_t count, uint64_t item_cost, RangeTask task, const void* context);

/* The same for a task that pays to start each range, and so wants few, long ones. */
void parallel_for_coarse(size_t count, uint64_t item_cost, RangeTask task, const void* context);

size_t thread_count(void);

void parallel_split_every_op(bool enabled);

/* NULL, the default, keeps all work on the calling thread. */
struct pthreadpool;
void parallel_use_pool(struct pthreadpool* threads);
