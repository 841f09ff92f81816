/* Turns queued records into steps, or finds the steps that the same structure gave before. */
#pragma once

#include "runtime/cache.h"
#include "runtime/node.h"

enum { SLOT_CLAIMED = 1, SLOT_READY = 2 };

/* Records whose id words are slots, numbered by first appearance. */
typedef struct {
  /* Each record follows its length. After `word_count` words come the flags of each slot. */
  const int32_t* words;
  size_t word_count;
  const TfxId* ids; /* The tensor in each slot. */
  size_t slot_count;
} Batch;

typedef struct {
  Node* node;
  Operand** reads; /* Every operand, merged nodes' too, that comes from a tensor. */
  size_t read_count;
  Operand* writes;
  size_t write_count;
  bool placed;         /* It writes a part of a concat's output... */
  size_t write_offset; /* ...that starts at this byte. */
} PlanStep;

typedef struct Plan {
  CacheEntry* entry;
  PlanStep* steps;
  size_t step_count, record_count;
  /* Tensors that rewrites made. Their slots follow the batch's. */
  size_t* temporary_bytes;
  size_t temporary_count;
  struct Guard* guards;
} Plan;

/* The plan stays until the next cache_advance. Returns NULL when memory runs out. */
const Plan* plan_for(const Batch* batch);
