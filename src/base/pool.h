/* The thread pool. It runs one job at a time: a sequence of stages, each cut into ranges that any
 * thread may take. A stage may have several rounds of them. A round starts when the one before it
 * is complete. A call about another job first suspends the present one, between two ranges.
 *
 * The thread that completes a stage starts the next, so the workers go on while the caller is away.
 * With one thread, the caller can pause between two ranges all the same. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_THREADS = 64, MOST_RANGES = 0xFFFF };

#define UNLIMITED_CYCLES UINT32_MAX

typedef struct {
  /* Called before each round of a stage. Zero ranges end the stage. */
  size_t (*count_ranges)(const void* context, size_t stage, size_t round);
  /* Returns roughly how many cycles the range took. No two running ranges share `thread`. */
  uint32_t (*run_range)(const void* context, size_t stage, size_t round, size_t range,
                        size_t thread);
  const void* context;
  size_t threads; /* One, or all that the engine has. */

  /* The rest is the pool's, and starts as zeros. */
  size_t end_stage; /* Of those released. */
  /* While it is suspended: the stages left, the round, and its ranges that nobody has taken. */
  uint32_t unfinished_stages, round, untaken_ranges, untaken_shares[MOST_THREADS];
  uint32_t next_range; /* With one thread. */
} PoolJob;

/* These are for the calling thread. */

/* Lets these stages run. Unless the job is idle, they must follow those that were released last. */
void pool_release(PoolJob* job, size_t first_stage, size_t end_stage);

/* Helps until every released stage is complete, and then returns true. Returns false if it uses up
 * `*cycles` first, and leaves the rest to the workers. */
bool pool_work(PoolJob* job, uint32_t* cycles);

/* The first stage that is not complete. */
size_t pool_next_stage(const PoolJob* job);

/* Drops the ranges that have not started, and waits for the others. The job may then be freed. */
void pool_cancel(PoolJob* job);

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
