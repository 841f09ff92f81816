/* Workers spin for a moment, and then sleep on a wasm atomic. */
#include <stdatomic.h>

#include "base/engine.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/pool.h"
#include "base/threads.h"

enum {
  STACK_BYTES = 256 << 10,
  /* About 0.2 ms, which bridges the stages that run on one thread within an inference. */
  SPINS_BEFORE_SLEEP = 150000,
  BRIEF_NANOSECONDS = 1000000,
  FOR_EVER = -1,
};

/* Threads poll this, so it has a cache line to itself. */
static struct {
  _Alignas(CACHE_LINE) atomic_uint value;
  atomic_uint sleepers;
} epoch;

static atomic_bool stopping, trapped;
static char* stacks;
static bool caller_may_sleep;

static void sleep_now(uint32_t seen, int32_t nanoseconds) {
  __builtin_wasm_memory_atomic_wait32((int*)&epoch.value, (int)seen, nanoseconds);
}

/* Node 20's baseline compiler overwrites a local variable at a wait instruction. A call through
 * this pointer is never inlined, so the wait stays in a function that has none to lose. */
static void (*volatile const sleep_out_of_line)(uint32_t, int32_t) = sleep_now;

static void wait_for_change(uint32_t seen, int32_t nanoseconds) {
  for (uint32_t spins = 0; spins < SPINS_BEFORE_SLEEP; spins++) {
    if (epoch.value != seen) return;
  }
  if (nanoseconds == 0) return;
  epoch.sleepers++;
  sleep_out_of_line(seen, nanoseconds);
  epoch.sleepers--;
}

uint32_t threads_epoch(void) {
  return epoch.value;
}

void threads_wake(void) {
  epoch.value++;
  if (epoch.sleepers > 0) __builtin_wasm_memory_atomic_notify((int*)&epoch.value, UINT32_MAX);
}

void threads_wait_briefly(uint32_t seen) {
  if (trapped) __builtin_trap();
  wait_for_change(seen, caller_may_sleep ? BRIEF_NANOSECONDS : 0);
}

bool tfx_thread_main(uint32_t thread) {
  /* V8 checks bulk operations against a size that it cached for this thread, and this renews it. */
  __builtin_wasm_memory_grow(0, 0);
  for (uint32_t seen = epoch.value; !stopping; seen = epoch.value) {
    const WorkerTurn turn = pool_take_range(thread);
    if (turn == WORKER_OUTDATED) return true;
    if (turn == WORKER_IDLE) wait_for_change(seen, FOR_EVER);
  }
  return false;
}

void tfx_thread_trapped(void) {
  trapped = true;
  threads_wake();
}

TfxStatus tfx_threads_start(uint32_t count, bool may_block) {
  WELL_FORMED(count >= 1 && count <= MOST_THREADS);
  TRY_ALLOC(stacks = memory_allocate((uint64_t)(count - 1) * STACK_BYTES));
  caller_may_sleep = may_block;
  engine_edit()->threads = count;
  return TFX_OK;
}

void* tfx_thread_stack(uint32_t thread) {
  return stacks + (size_t)thread * STACK_BYTES;
}

void tfx_threads_stop(void) {
  stopping = true;
  threads_wake();
}
