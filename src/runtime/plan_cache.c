#include "runtime/plan_cache.h"

#include "runtime/tile_width.h"

static CachedPlan* find_or_make(const Batch* batch) {
  const CacheKey key = {0, batch->words, (batch->word_count + batch->slot_count) * sizeof(int32_t)};
  CacheEntry* entry = cache_find(key);
  CachedPlan* cached = entry != NULL ? entry->value : NULL;
  if (cached != NULL && plan_suits(&cached->plan, batch)) return cached;
  if (entry != NULL && entry->pins == 0) cache_remove(entry);

  Arena arena = {0};
  Plan plan;
  entry = plan_make(batch, &arena, &plan) == TFX_OK ? cache_add(key, sizeof *cached, arena) : NULL;
  if (entry == NULL) {
    arena_free(&arena);
    return NULL;
  }
  cached = entry->value;
  *cached = (CachedPlan){.plan = plan, .entry = entry, .word_count = batch->word_count};
  return cached;
}

CachedPlan* plan_for(const Batch* batch) {
  tile_width_reconsider();
  CachedPlan* cached = find_or_make(batch);
  if (cached != NULL) tile_width_count(&cached->plan, cached->has_run);
  return cached;
}

CachedPlan* plan_that_begins_with(const int32_t* words, size_t count) {
  const CacheEntry* entry = cache_find_recent_plan(words, count * sizeof(int32_t));
  return entry != NULL ? entry->value : NULL;
}
