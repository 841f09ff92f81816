#include "runtime/values.h"

#include "base/memory.h"
#include "base/sizes.h"

/* A block that grows has room for this share of its size, so each byte is copied about so often. */
enum { SPARE_SHARE = 4, LEAST_SPARE_BYTES = 16 << 10 };

/* Lies at the end of a block that can grow, and is that block's tag. */
typedef struct {
  size_t holders, used_bytes, capacity;
} Growth;

static struct { size_t bytes, peak_bytes; } counts;

void* values_allocate(uint64_t bytes) {
  void* block = memory_allocate(bytes);
  if (block != NULL) counts.bytes += (size_t)bytes;
  counts.peak_bytes = max_size(counts.peak_bytes, counts.bytes);
  return block;
}

void* values_grow(void* block, size_t bytes, size_t longer) {
  Growth* growth = *memory_tag(block);
  if (growth == NULL || growth->used_bytes != bytes || growth->capacity < longer) {
    const uint64_t capacity =
        ((uint64_t)longer + longer / SPARE_SHARE + LEAST_SPARE_BYTES) / CACHE_LINE * CACHE_LINE;
    block = values_allocate(capacity + sizeof *growth);
    if (block == NULL) return NULL;
    *memory_tag(block) = growth = (Growth*)((char*)block + capacity);
    *growth = (Growth){.capacity = (size_t)capacity};
  }
  growth->holders++;
  growth->used_bytes = longer;
  return block;
}

bool values_can_grow(void* block) {
  return *memory_tag(block) != NULL;
}

void values_free(void* block, size_t bytes) {
  if (block == NULL) return;
  Growth* growth = *memory_tag(block);
  if (growth != NULL && --growth->holders != 0) return;
  counts.bytes -= growth != NULL ? growth->capacity + sizeof *growth : bytes;
  memory_free(block);
}

size_t values_bytes(void) {
  return counts.bytes;
}

size_t values_take_peak_bytes(void) {
  const size_t peak = counts.peak_bytes;
  counts.peak_bytes = counts.bytes;
  return peak;
}
