#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Just below the aligned address of every block. */
typedef struct {
  void *allocation, *tag;
} Header;

/* Leaves room for the allocator's own rounding, so that no sum inside it wraps. */
static const uint64_t LARGEST_BLOCK = UINT32_MAX - (1U << 20);

static uint32_t allocations_until_failure;
static void (*relieve_shortage)(void);

static Header* header_of(void* block) {
  return (Header*)block - 1;
}

static void* out_of_memory(uint64_t bytes) {
  const uint64_t kilobytes = (bytes >> 10) + 1;
  set_error(TFX_OUT_OF_MEMORY,
            (TfxError){"out of memory: the heap, which is limited to 4 GB, has no room for %d KB",
                       {kilobytes > INT32_MAX ? INT32_MAX : (int32_t)kilobytes}});
  return NULL;
}

void* memory_allocate(uint64_t bytes) {
  const bool injected = allocations_until_failure != 0 && --allocations_until_failure == 0;
  if (injected || bytes > LARGEST_BLOCK) return out_of_memory(bytes);
  /* Aligned by hand: memalign splits off fragments that keep large blocks from being reused. */
  const size_t padded = (size_t)bytes + CACHE_LINE + READ_SLACK;
  char* allocation = malloc(padded);
  if (allocation == NULL && relieve_shortage != NULL) {
    relieve_shortage();
    allocation = malloc(padded);
  }
  if (allocation == NULL) return out_of_memory(bytes);
  _Static_assert(sizeof(Header) <= _Alignof(max_align_t), "the header must fit the gap");
  char* block = allocation + CACHE_LINE - (uintptr_t)allocation % CACHE_LINE;
  *header_of(block) = (Header){allocation, NULL};
  return block;
}

void memory_free(void* block) {
  if (block != NULL) free(header_of(block)->allocation);
}

void** memory_tag(void* block) {
  return &header_of(block)->tag;
}

void* memory_reserve(void* items, size_t* capacity, size_t count, size_t item_bytes) {
  if (items != NULL && count <= *capacity) return items;
  const uint64_t grown = (uint64_t)count * 2 + 64;
  void* moved = memory_allocate(grown * item_bytes);
  if (moved == NULL) return NULL;
  if (items != NULL) memcpy(moved, items, *capacity * item_bytes);
  memory_free(items);
  *capacity = (size_t)grown;
  return moved;
}

void memory_on_shortage(void (*free_some)(void)) {
  relieve_shortage = free_some;
}

void memory_fail_allocation(uint32_t nth) {
  allocations_until_failure = nth;
}
