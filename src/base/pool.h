/* The thread pool. It runs one job at a time: a sequence of stages, each cut into ranges that any
 * thread may take. A stage starts when the one before it is complete.
 *
 * The thread that completes a stage starts the next, so the workers go on while the caller is away.
 * With one thread, the same code lets the caller pause between two ranges. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_THREADS = 64, MOST_RANGES = 0xFFFF };

#define UNLIMITED_CYCLES UINT32_MAX

typedef struct {
  /* Called as a stage starts. Zero ranges skip it. */
  size_t (*count_ranges)(const void* context, size_t stage);
  /* Returns roughly how many cycles the range took. No two running ranges share `thread`. */
  uint32_t (*run_range)(const void* context, size_t stage, size_t range, size_t thread);
  const void* context;
  size_t threads; /* One, or all that the engine has. */
} PoolJob;

/* These are for the calling thread. */

/* Makes `first_stage` of a job the next to run. The pool must be idle. */
void pool_begin(PoolJob next, size_t first_stage);

/* Lets `count` more stages run. */
void pool_release(size_t count);

/* Helps until every released stage is complete, and then returns true. Returns false if it uses up
 * `*cycles` first, and leaves the rest to the workers. */
bool pool_work(uint32_t* cycles);

/* Skips the stages that have not started, and waits until the pool is idle. */
void pool_cancel(void);

typedef enum {
  WORKER_IDLE, /* No range is left to take. */
  WORKER_RAN,
  /* The heap has grown. Safari 26.2 checks memory.copy and memory.fill against the size that a
   * worker's instance was made with (WebKit bug 303387), so the worker must make a new instance.
   * It holds a range meanwhile, which its next call runs. */
  WORKER_OUTDATED,
} WorkerTurn;

/* For a worker: runs at most one range. */
WorkerTurn pool_take_range(size_t thread);
