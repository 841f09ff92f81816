#include "runtime/parallel.h"

#include <pthreadpool.h>

enum {
  /* Handing a range to a spinning worker costs about a thousand cycles, mostly in cache misses. */
  LEAST_RANGE_CYCLES = 12000,
  /* Spare ranges let the quicker threads take over from a slow or absent one. */
  FINE_RANGES_PER_THREAD = 16,
  COARSE_RANGES_PER_THREAD = 3,
};

typedef struct {
  RangeTask task;
  const void* context;
  uint64_t count;
  size_t ranges;
} Job;

static struct pthreadpool* pool;
static bool split_every_op;

static void run_range(void* argument, size_t thread, size_t range) {
  const Job* job = argument;
  const size_t begin = (size_t)(job->count * range / job->ranges);
  const size_t end = (size_t)(job->count * (range + 1) / job->ranges);
  job->task(job->context, begin, end, thread);
}

static size_t count_ranges(size_t count, uint64_t item_cost, size_t ranges_per_thread) {
  const size_t threads = thread_count();
  const size_t most = count < threads * ranges_per_thread ? count : threads * ranges_per_thread;
  if (split_every_op) return most;
  if (threads == 1) return 1;
  const double worthwhile = (double)count * (double)item_cost / LEAST_RANGE_CYCLES;
  const size_t ranges = worthwhile < (double)most ? (size_t)worthwhile : most;
  /* An equal share each, unless that would leave single items to stand for unequal ranges. */
  return ranges > threads && ranges < count ? ranges - ranges % threads : ranges;
}

static void run(size_t count, size_t ranges, RangeTask task, const void* context) {
  if (ranges > 1) {
    Job job = {task, context, count, ranges};
    pthreadpool_parallelize_1d_with_thread(pool, run_range, &job, ranges, 0);
  } else if (count > 0) {
    task(context, 0, count, 0);
  }
}

void parallel_for(size_t count, uint64_t item_cost, RangeTask task, const void* context) {
  run(count, count_ranges(count, item_cost, FINE_RANGES_PER_THREAD), task, context);
}

void parallel_for_coarse(size_t count, uint64_t item_cost, RangeTask task, const void* context) {
  run(count, count_ranges(count, item_cost, COARSE_RANGES_PER_THREAD), task, context);
}

size_t thread_count(void) {
  return pthreadpool_get_threads_count(pool);
}

void parallel_use_pool(struct pthreadpool* threads) {
  pool = threads;
}

void parallel_split_every_op(bool enabled) {
  split_every_op = enabled;
}
