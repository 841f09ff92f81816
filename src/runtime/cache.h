/* The one cache, of packed weights and of plans. It never holds a result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"

typedef struct CacheEntry {
  void* value;
  Arena arena;   /* More memory that dies with the entry. */
  uint32_t pins; /* The entry stays while this is not zero. */

  /* Private. */
  struct CacheEntry *newer, *older, *next_in_chain;
  struct Share* share;
  uint64_t used_at;
  TfxId owner;
  uint32_t hash;
  size_t key_bytes, bytes;

  char key[];
} CacheEntry;

typedef struct {
  TfxId owner; /* The tensor that the entry dies with. Plans have none. */
  const void* data;
  size_t bytes; /* A multiple of four. */
} CacheKey;

/* Any allocation may remove an entry that is not pinned. */
CacheEntry* cache_find(CacheKey key);

/* Looks among the last few plans for one whose key begins so, and does not count that as a use. */
CacheEntry* cache_find_recent_plan(const void* prefix, size_t bytes);

/* Returns an entry with room for a plan, or NULL. It takes over the arena if it succeeds. */
CacheEntry* cache_add(CacheKey key, uint64_t value_bytes, Arena arena);

/* The same for packed weights. Unless they are exempt from the limit, they may find no room, and
 * then last only until a trim finds them unpinned. */
CacheEntry* cache_add_packing(CacheKey key, uint64_t value_bytes, bool is_exempt);

void cache_remove(CacheEntry* entry);
void cache_remove_owned_by(TfxId owner);

/* Removes the packings that found no room, and the least recently used plans down to their limit,
 * unless they are pinned. */
void cache_trim(void);

/* Whether a tensor has a packed copy in the cache, or the cache is still far from full. */
bool cache_has_room_for(TfxId weights);

/* Removes every entry that is not pinned. */
void cache_clear(void);

size_t cache_bytes(void);
