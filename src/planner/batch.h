/* What the planner is given: records whose id words are slots, numbered by first appearance. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  SLOT_CLAIMED = 1, /* The caller can read the tensor after the batch has run. */
  SLOT_READY = 2,   /* Its values are computed. */
  SLOT_CONSTANT = 4 /* It is claimed, ready, and small or marked as a constant. */
};

typedef struct {
  /* Each record follows its length. After `word_count` words come the flags of each slot. */
  const int32_t* words;
  size_t word_count, slot_count;
  /* Of a slot that is ready. The second is for float32, and gives infinity for a NaN. */
  const void* (*values)(uint32_t slot);
  float (*largest_magnitude)(uint32_t slot);
  bool (*has_room)(uint32_t slot); /* For a packed copy, in the cache. */
} Batch;

static inline int32_t slot_flags(const Batch* batch, uint32_t slot) {
  return batch->words[batch->word_count + slot - 1];
}
