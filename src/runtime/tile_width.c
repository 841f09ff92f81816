#include "runtime/tile_width.h"

#include "kernels/gemm/tile_rate.h"
#include "kernels/width.h"

enum {
  /* About 10 ms of work. The first timing only gets the engine to optimise the loops. */
  SHORTEST_GAP = 32 << 20,
  EARLY_TIMINGS = 3,
  /* From there the gaps double, up to about three seconds of work. */
  MOST_DOUBLINGS = 8,
  /* A new plan may be a part of the first result, which should not wait for a timing. */
  NEW_PLAN_DISCOUNT = 256,
};

/* Wide tiles run at about 1.3 times the rate where the engine joins them, and otherwise at 0.3. */
static const double LEAST_GAIN = 1.1;

static struct {
  TfxTileWidth wanted;
  uint64_t cycles;  /* Since the last timing. */
  uint32_t timings; /* Since the width last changed. */
  /* A busy machine or unoptimised code can only lower a rate, so the best ones tend to the truth.
   */
  double narrow_rate, wide_rate;
} state;

static void use_wide_tiles(bool wide) {
  if (wide == engine_facts()->wide_tiles) return;
  engine_edit()->wide_tiles = wide;
  state.timings = 0;
}

void tile_width_set(TfxTileWidth width) {
  state = (__typeof__(state)){.wanted = width};
  use_wide_tiles(HAS_WIDE_LOOPS && width == TFX_WIDE_WIDTH);
}

void tile_width_count(const Plan* plan, bool has_run) {
  const uint64_t cycles = plan_cycles_before(plan, plan->step_count);
  state.cycles += has_run ? cycles : cycles / NEW_PLAN_DISCOUNT;
}

static void keep_best(double* best, double rate) {
  if (rate > *best) *best = rate;
}

void tile_width_reconsider(void) {
  const Engine* engine = engine_facts();
  const bool may_win = HAS_WIDE_LOOPS && engine->is_x86 && engine->large_tiles;
  if (state.wanted != TFX_TIMED_WIDTH || !may_win) return;
  const size_t doublings = max_size(state.timings, EARLY_TIMINGS) - EARLY_TIMINGS;
  if (state.cycles < (uint64_t)SHORTEST_GAP << min_size(doublings, MOST_DOUBLINGS)) return;
  state.cycles = 0;
  state.timings++;
  const double narrow_rate = tile_rate(false);
  if (narrow_rate == 0) return;
  keep_best(&state.narrow_rate, narrow_rate);
  keep_best(&state.wide_rate, tile_rate(true));
  use_wide_tiles(state.wide_rate > state.narrow_rate * LEAST_GAIN);
}
