/* One real thread plays all of them, so that the sanitizers see what each would touch. */
#include "machines.h"

#include "base/engine.h"
#include "base/pool.h"
#include "base/threads.h"
#include "harness.h"

static const size_t thread_counts[] = {1, 2, 3, 8, 16, 64};
static bool has_workspace;
static uint32_t turn;

_Static_assert(MACHINE_COUNT == 6 * COUNT(thread_counts), "each count has six machines");

double clock_milliseconds(void) {
  return 0;
}

uint32_t threads_epoch(void) {
  return 0;
}

/* A few workers take a range each, the last one first, and leave the rest to the caller. */
void threads_wake(void) {
  static bool is_working;
  const size_t workers = engine_facts()->threads - 1;
  if (is_working || workers == 0) return;
  is_working = true;
  for (size_t i = 0, count = 1 + turn++ % 11; i < count; i++) {
    const size_t thread = workers - i * turn % workers;
    if (pool_take_range(thread) == WORKER_OUTDATED) pool_take_range(thread);
  }
  is_working = false;
}

void threads_wait_briefly(uint32_t seen) {
  (void)seen;
  EXPECT(false, "the caller waits, though no worker is running");
}

void set_switches(const char* text) {
  char all[sizeof engine_facts()->switches];
  snprintf(all, sizeof all, "%s %s", has_workspace ? "" : "-workspace", text);
  tfx_set_switches(all);
}

void pretend_machine(size_t index) {
  engine_edit()->threads = thread_counts[index / 6];
  tfx_set_option(TFX_LARGE_TILES, index % 3 != 0);
  tfx_set_option(TFX_TILE_WIDTH, index % 3 == 2 ? TFX_WIDE_WIDTH : TFX_NARROW_WIDTH);
  /* Most cases are too small to be split by their cost. */
  tfx_set_option(TFX_SPLIT_EVERY_OP, engine_facts()->threads > 1);
  has_workspace = index / 3 % 2;
  turn = 0;
  set_switches("");
}

void print_machine(void) {
  const Engine* engine = engine_facts();
  fprintf(stderr, "on %zu threads with %s tiles and the switches '%s'", engine->threads,
          engine->wide_tiles    ? "wide"
          : engine->large_tiles ? "large"
                                : "small",
          engine->switches);
}
