#include "kernels/stage.h"

#include "base/pool.h"

enum {
  /* Handing a range to a spinning worker costs about a thousand cycles, mostly in cache misses. */
  SHORTEST_RANGE_CYCLES = 12000,
  /* Spare ranges let the quicker threads take over from a slow or absent one. */
  FINE_RANGES_PER_THREAD = 16,
  COARSE_RANGES_PER_THREAD = 4,
  SHARE_PARTS = 8,
};

/* Where the ranges of a tapered share start, in eighths of it. */
static const uint8_t tapered_starts[COARSE_RANGES_PER_THREAD] = {0, 5, 6, 7};

static uint32_t longest_range;

static size_t ranges_for_threads(size_t items, double cycles, size_t most, const Engine* engine) {
  const size_t threads = engine->threads;
  most = min_size(most, items);
  if (engine->split_every_op) return most;
  if (threads == 1) return 1;
  const double worthwhile = cycles / SHORTEST_RANGE_CYCLES;
  const size_t ranges = worthwhile < (double)most ? (size_t)worthwhile : most;
  /* Each thread gets an equal share, unless single items would then stand for unequal ranges. */
  return ranges > threads && ranges < items ? ranges - ranges % threads : ranges;
}

void stage_split(Stage* stage, uint64_t item_cycles, bool coarse, const Engine* engine) {
  const double cycles = (double)stage->items * (double)item_cycles;
  const size_t threads = engine->threads;
  const size_t most = threads * (coarse ? COARSE_RANGES_PER_THREAD : FINE_RANGES_PER_THREAD);
  size_t ranges = ranges_for_threads(stage->items, cycles, most, engine);
  const double longest_tapered = cycles * tapered_starts[1] / (double)(threads * SHARE_PARTS);
  stage->tapers = coarse && ranges == most && longest_tapered <= LONGEST_RANGE_CYCLES;
  const double for_pauses = cycles / LONGEST_RANGE_CYCLES + 1;
  if (for_pauses > (double)ranges) {
    ranges = for_pauses < MOST_RANGES ? round_up((size_t)for_pauses, threads) : MOST_RANGES;
  }
  stage->ranges = min_size(min_size(ranges, stage->items), MOST_RANGES);
  const double each = cycles / (double)stage->ranges;
  stage->range_cycles = each < INT32_MAX ? (uint32_t)each : INT32_MAX;
  longest_range = max_size(longest_range, stage->range_cycles);
}

uint32_t stages_take_longest_range(void) {
  const uint32_t cycles = longest_range;
  longest_range = 0;
  return cycles;
}

size_t stage_ranges(const Stage* stage, size_t round, void* const* addresses) {
  if (round == stage->rounds) return 0;
  const Condition* condition = &stage->condition;
  if (condition->flag.slot == NO_SLOT) return stage->ranges;
  const Flag* flag = buffer_data(&(Task){.addresses = addresses}, condition->flag);
  return (*flag != 0) == condition->if_set ? stage->ranges : 0;
}

static size_t range_start(const Stage* stage, size_t range) {
  const uint64_t items = stage->items;
  if (!stage->tapers) return (size_t)(items * range / stage->ranges);
  const size_t share = range / COARSE_RANGES_PER_THREAD;
  const size_t parts = stage->ranges / COARSE_RANGES_PER_THREAD * SHARE_PARTS;
  const size_t part = share * SHARE_PARTS + tapered_starts[range % COARSE_RANGES_PER_THREAD];
  return (size_t)((items * part + parts / 2) / parts);
}

void stage_run(const Stage* stage, size_t round, size_t range, void* const* addresses,
               size_t thread) {
  const bool whole = stage->ranges == 1;
  const size_t begin = whole ? 0 : range_start(stage, range);
  const size_t end = whole ? stage->items : range_start(stage, range + 1);
  const Task task = {stage->node, stage->args, addresses, thread, round, stage->rounds};
  if (begin != end) stage->run(&task, begin, end);
}
