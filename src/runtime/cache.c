#include "runtime/cache.h"

#include <string.h>
#include <wasm_simd128.h>

#include "base/memory.h"
#include "base/sizes.h"
#include "kernels/step.h"
#include "runtime/tensor.h"

enum {
  PLAN_BUCKETS = 64,
  /* Bounds a lookup, and how many packings one tensor can have. */
  LONGEST_CHAIN = 16,
  /* More than an app with several models runs for one frame. */
  RECENT_PLANS = 64,
};

typedef struct Share {
  CacheEntry *newest, *oldest;
  size_t bytes, limit;
} Share;

enum { WEIGHTS, EXEMPT_WEIGHTS, REFUSED_WEIGHTS, PLANS, SHARE_COUNT };

static Share shares[SHARE_COUNT] = {
    [WEIGHTS] = {.limit = MOST_PACKED_BYTES},
    [EXEMPT_WEIGHTS] = {.limit = SIZE_MAX},
    [REFUSED_WEIGHTS] = {.limit = 0}, /* They last only while a step uses them. */
    [PLANS] = {.limit = 16U << 20},   /* They have no tensor to die with. */
};
static CacheEntry* plan_chains[PLAN_BUCKETS];
static uint64_t uses; /* The cache's clock. */

static CacheEntry** chain_of(TfxId owner, uint32_t hash) {
  return owner != 0 ? &tensor_of(owner)->derived : &plan_chains[hash % PLAN_BUCKETS];
}

/* An owner's chain is short, and needs no hash. */
static uint32_t hash_of(CacheKey key) {
  if (key.owner != 0) return 0;
  /* A plan's key has twenty words for each op, and is looked up at every read. */
  v128_t lanes = wasm_i32x4_const_splat(0);
  for (size_t at = 0; at + sizeof lanes <= key.bytes; at += sizeof lanes) {
    lanes = wasm_i32x4_add(wasm_i32x4_add(wasm_i32x4_shl(lanes, 5), lanes),
                           wasm_v128_load((const char*)key.data + at));
  }
  uint32_t hash = key.bytes;
  for (size_t lane = 0; lane < 4; lane++) hash = (hash + (uint32_t)lanes[lane]) * 0x9E3779B1U;
  return hash >> 8;
}

static void unlist(CacheEntry* entry) {
  Share* share = entry->share;
  *(entry->newer != NULL ? &entry->newer->older : &share->newest) = entry->older;
  *(entry->older != NULL ? &entry->older->newer : &share->oldest) = entry->newer;
  share->bytes -= entry->bytes;
  CacheEntry** link = chain_of(entry->owner, entry->hash);
  while (*link != entry) link = &(*link)->next_in_chain;
  *link = entry->next_in_chain;
}

static void list_as_newest(CacheEntry* entry) {
  Share* share = entry->share;
  entry->used_at = ++uses;
  entry->newer = NULL;
  entry->older = share->newest;
  *(share->newest != NULL ? &share->newest->newer : &share->oldest) = entry;
  share->newest = entry;
  share->bytes += entry->bytes;
  CacheEntry** chain = chain_of(entry->owner, entry->hash);
  entry->next_in_chain = *chain;
  *chain = entry;
}

static void remove_if_idle(CacheEntry* entry) {
  if (entry->pins == 0) cache_remove(entry);
}

/* Spares the entries that were used after a time. */
static void trim(Share* share, size_t limit, uint64_t time) {
  for (CacheEntry* entry = share->oldest;
       entry && share->bytes > limit && entry->used_at <= time;) {
    CacheEntry* newer = entry->newer;
    remove_if_idle(entry);
    entry = newer;
  }
}

static void shorten_chain(CacheEntry* entry) {
  for (size_t place = 0; entry != NULL; place++) {
    CacheEntry* next = entry->next_in_chain;
    if (place >= LONGEST_CHAIN) remove_if_idle(entry);
    entry = next;
  }
}

static bool same_words(const void* a, const void* b, size_t bytes) {
  const uint32_t *left = a, *right = b;
  const size_t count = bytes / sizeof(uint32_t);
  v128_t difference = wasm_i32x4_const_splat(0);
  size_t i = 0;
  for (; i + 4 <= count; i += 4) difference |= wasm_v128_load(left + i) ^ wasm_v128_load(right + i);
  while (i < count && left[i] == right[i]) i++;
  return i == count && !wasm_v128_any_true(difference);
}

CacheEntry* cache_find(CacheKey key) {
  const uint32_t hash = hash_of(key);
  for (CacheEntry* entry = *chain_of(key.owner, hash); entry; entry = entry->next_in_chain) {
    if (entry->hash != hash || entry->key_bytes != key.bytes) continue;
    if (!same_words(entry->key, key.data, key.bytes)) continue;
    unlist(entry);
    list_as_newest(entry);
    return entry;
  }
  return NULL;
}

CacheEntry* cache_find_recent_plan(const void* prefix, size_t bytes) {
  CacheEntry* entry = shares[PLANS].newest;
  for (size_t age = 0; entry != NULL && age < RECENT_PLANS; age++, entry = entry->older) {
    if (entry->key_bytes >= bytes && same_words(entry->key, prefix, bytes)) return entry;
  }
  return NULL;
}

/* A model uses its layers in a cycle. If each new packing drove out the oldest, a model just past
 * the limit would find none of them again. So a packing drives out only those that have been idle
 * since it was last refused, and is otherwise refused again. */
static Share* share_with_room(Tensor* tensor, uint64_t bytes) {
  Share* share = &shares[WEIGHTS];
  if (bytes > share->limit) return &shares[REFUSED_WEIGHTS];
  trim(share, share->limit - (size_t)bytes, tensor->refused_at);
  if (share->bytes <= share->limit - bytes) return share;
  tensor->refused_at = uses;
  return &shares[REFUSED_WEIGHTS];
}

static size_t value_offset_of(CacheKey key) {
  return round_up(sizeof(CacheEntry) + key.bytes, CACHE_LINE);
}

static CacheEntry* add(Share* share, CacheKey key, uint64_t value_bytes, Arena arena) {
  const size_t value_offset = value_offset_of(key);
  memory_on_shortage(cache_clear);
  CacheEntry* entry = memory_allocate(value_offset + value_bytes);
  if (entry == NULL) return NULL;
  *entry = (CacheEntry){
      .value = (char*)entry + value_offset,
      .arena = arena,
      .share = share,
      .owner = key.owner,
      .hash = hash_of(key),
      .key_bytes = key.bytes,
      .bytes = value_offset + (size_t)value_bytes + arena.bytes,
  };
  memcpy(entry->key, key.data, key.bytes);
  list_as_newest(entry);
  shorten_chain(entry);
  return entry;
}

CacheEntry* cache_add(CacheKey key, uint64_t value_bytes, Arena arena) {
  return add(&shares[PLANS], key, value_bytes, arena);
}

CacheEntry* cache_add_packing(CacheKey key, uint64_t value_bytes, bool is_exempt) {
  const uint64_t bytes = value_offset_of(key) + value_bytes;
  Share* share = is_exempt ? &shares[EXEMPT_WEIGHTS] : share_with_room(tensor_of(key.owner), bytes);
  return add(share, key, value_bytes, (Arena){0});
}

void cache_remove(CacheEntry* entry) {
  unlist(entry);
  arena_free(&entry->arena);
  memory_free(entry);
}

void cache_remove_owned_by(TfxId owner) {
  const Tensor* tensor = tensor_of(owner);
  while (tensor->derived != NULL) cache_remove(tensor->derived);
}

void cache_trim(void) {
  for (size_t i = 0; i < SHARE_COUNT; i++) trim(&shares[i], shares[i].limit, uses);
}

bool cache_has_room_for(TfxId weights) {
  const Tensor* tensor = tensor_of(weights);
  for (const CacheEntry* entry = tensor->derived; entry != NULL; entry = entry->next_in_chain) {
    if (entry->share == &shares[WEIGHTS] && entry->bytes >= tensor->bytes) return true;
  }
  return shares[WEIGHTS].bytes <= MANY_PACKED_BYTES;
}

void cache_clear(void) {
  for (size_t i = 0; i < SHARE_COUNT; i++) trim(&shares[i], 0, uses);
}

size_t cache_bytes(void) {
  size_t bytes = 0;
  for (size_t i = 0; i < SHARE_COUNT; i++) bytes += shares[i].bytes;
  return bytes;
}
