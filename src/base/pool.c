#include "base/pool.h"

#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "base/threads.h"

enum { WAIT_CYCLES = 1 << 19, END_SHIFT = 16 };

/* The ranges of a thread that nobody has taken: the first, and above it the end. Its owner takes
 * from the front and the others from the back, so a thread tends to meet the same data in each
 * stage. A worker that is asleep or descheduled costs nothing, as its share is stolen. */
typedef struct {
  _Alignas(CACHE_LINE) atomic_uint bounds;
} Share;

static Share shares[MOST_THREADS];
static atomic_uint share_count;

/* The counters have cache lines to themselves, as all threads write them. */
static _Alignas(CACHE_LINE) atomic_uint unfinished_ranges;
static _Alignas(CACHE_LINE) atomic_uint unfinished_stages;
static atomic_bool suspending;
static atomic_uint memory_pages;

/* What only one worker touches: the heap's size that it knows of, and a range that it has put off.
 */
static struct {
  size_t pages, range;
  bool holds_range;
} workers[MOST_THREADS];

/* These change only while no range is running or left to take. */
static PoolJob* present;
static size_t stage, stage_round;

static void deal_ranges(size_t ranges, size_t thread) {
  unfinished_ranges = ranges;
  if (ranges == 1) {
    shares[thread].bounds = ranges << END_SHIFT;
    return;
  }
  const size_t threads = present->threads;
  for (size_t i = 0, first = 0; first < ranges; i++) {
    const size_t end = first + ranges / threads + (i < ranges % threads);
    shares[i].bounds = end << END_SHIFT | first;
    first = end;
  }
  threads_wake();
}

/* Returns whether another stage has been released. */
static bool end_stage(size_t thread) {
  stage++;
  stage_round = 0;
  if (--unfinished_stages != 0) return true;
  if (thread != 0) threads_wake();
  return false;
}

static void start_round(size_t thread) {
  do {
    const size_t ranges = present->count_ranges(present->context, stage, stage_round);
    if (ranges == 0) continue;
    deal_ranges(ranges, thread);
    return;
  } while (end_stage(thread));
}

static bool take_from(Share* share, bool from_front, size_t* range) {
  unsigned bounds = share->bounds;
  for (;;) {
    const size_t first = bounds & MOST_RANGES, end = bounds >> END_SHIFT;
    if (first == end) return false;
    *range = from_front ? first : end - 1;
    const unsigned rest = from_front ? bounds + 1 : bounds - (1U << END_SHIFT);
    if (atomic_compare_exchange_weak(&share->bounds, &bounds, rest)) return true;
  }
}

static bool take_any(size_t thread, size_t* range) {
  for (size_t count = share_count, i = 0; i < count; i++) {
    const size_t owner = thread + i < count ? thread + i : thread + i - count;
    if (take_from(&shares[owner], i == 0, range)) return true;
  }
  return false;
}

/* The stage cannot end while this range is unfinished, so `present` and `stage` hold still. */
static uint32_t run_range(size_t range, size_t thread) {
  const uint32_t cycles = present->run_range(present->context, stage, stage_round, range, thread);
  if (--unfinished_ranges != 0) return cycles;
  stage_round++;
  start_round(thread);
  return cycles;
}

WorkerTurn pool_take_range(size_t thread) {
  size_t range = workers[thread].range;
  if (workers[thread].holds_range) {
    workers[thread].holds_range = false;
  } else if (suspending || !take_any(thread, &range)) {
    return WORKER_IDLE;
  } else if (workers[thread].pages < memory_pages) {
    /* Only now is the size known to cover the range's buffers. */
    workers[thread].pages = memory_pages;
    workers[thread].range = range;
    workers[thread].holds_range = true;
    return WORKER_OUTDATED;
  }
  run_range(range, thread);
  if (suspending) threads_wake();
  return WORKER_RAN;
}

/* Takes the ranges that nobody has, so that the stage cannot end, and waits for those under way. */
static void suspend(void) {
  PoolJob* job = present;
  suspending = true;
  job->untaken_ranges = 0;
  memset(job->untaken_shares, 0, sizeof job->untaken_shares);
  for (uint32_t seen = threads_epoch(); unfinished_stages != 0; seen = threads_epoch()) {
    for (size_t i = 0; i < job->threads; i++) {
      const unsigned bounds = atomic_exchange(&shares[i].bounds, 0);
      const size_t count = (bounds >> END_SHIFT) - (bounds & MOST_RANGES);
      if (count != 0) job->untaken_shares[i] = bounds;
      job->untaken_ranges += count;
    }
    if (job->untaken_ranges != 0 && job->untaken_ranges == unfinished_ranges) break;
    threads_wait_briefly(seen);
  }
  job->round = stage_round;
  job->unfinished_stages = atomic_exchange(&unfinished_stages, 0);
  suspending = false;
}

static void make_present(PoolJob* job) {
  if (present == job) return;
  if (present != NULL) suspend();
  present = job;
  share_count = job->threads;
  stage = job->end_stage - job->unfinished_stages;
  stage_round = job->round;
  if (job->unfinished_stages == 0) return;
  unfinished_stages = job->unfinished_stages;
  unfinished_ranges = job->untaken_ranges;
  /* The workers could end the stage and deal the next one before an empty share was written. */
  for (size_t i = 0; i < job->threads; i++) {
    if (job->untaken_shares[i] != 0) shares[i].bounds = job->untaken_shares[i];
  }
  threads_wake();
}

void pool_release(PoolJob* job, size_t first_stage, size_t end_stage) {
  if (job->threads == 1) {
    job->end_stage = end_stage;
    job->unfinished_stages += end_stage - first_stage;
    return;
  }
  make_present(job);
  memory_pages = __builtin_wasm_memory_size(0);
  if (first_stage != job->end_stage) stage = first_stage;
  job->end_stage = end_stage;
  const size_t count = end_stage - first_stage;
  if (count != 0 && atomic_fetch_add(&unfinished_stages, count) == 0) start_round(0);
}

static void spend(uint32_t* cycles, uint32_t spent) {
  if (*cycles != UNLIMITED_CYCLES) *cycles -= spent < *cycles ? spent : *cycles;
}

/* One thread needs no atomics, which would cost a small step as much as its arithmetic. The job
 * keeps its own place, as if it were always suspended. */
static bool work_alone(PoolJob* job, uint32_t* cycles) {
  while (job->unfinished_stages != 0) {
    const size_t index = job->end_stage - job->unfinished_stages;
    if (job->untaken_ranges == 0) {
      job->next_range = 0;
      job->untaken_ranges = job->count_ranges(job->context, index, job->round);
    }
    if (job->untaken_ranges == 0) {
      job->unfinished_stages--;
      job->round = 0;
      continue;
    }
    if (*cycles == 0) return false;
    spend(cycles, job->run_range(job->context, index, job->round, job->next_range++, 0));
    job->round += --job->untaken_ranges == 0;
  }
  return true;
}

bool pool_work(PoolJob* job, uint32_t* cycles) {
  if (job->threads == 1) return work_alone(job, cycles);
  make_present(job);
  for (uint32_t seen = threads_epoch(); unfinished_stages != 0; seen = threads_epoch()) {
    if (*cycles == 0) {
      /* A stage of one range was dealt without a word to the workers. */
      if (shares[0].bounds == 1U << END_SHIFT) threads_wake();
      return false;
    }
    size_t range = 0;
    uint32_t spent = WAIT_CYCLES;
    if (take_any(0, &range)) {
      spent = run_range(range, 0);
    } else {
      threads_wait_briefly(seen);
    }
    spend(cycles, spent);
  }
  return true;
}

size_t pool_next_stage(const PoolJob* job) {
  return job->end_stage - (job == present ? unfinished_stages : job->unfinished_stages);
}

void pool_cancel(PoolJob* job) {
  if (present == job) {
    if (unfinished_stages != 0) suspend();
    present = NULL;
  }
  job->unfinished_stages = job->round = job->untaken_ranges = 0;
}
