/* The tensor store. A tensor lives while the caller claims it or pending work refers to it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct Tensor {
  TfxId id;                /* Zero while this place in the store is free. */
  uint32_t claims;         /* Of the caller. */
  uint32_t readers;        /* Operands of queued ops, and the runtime's other holds. */
  bool is_constant;        /* The caller has marked it so. */
  bool is_awaited;         /* A read waits for it, or for a job that needs it. */
  bool is_timed;           /* It is to be computed although nothing will read it. */
  float largest_magnitude; /* Negative until it is asked for. */
  void* data;              /* NULL until it is computed. */
  size_t bytes;
  struct QueuedOp* writer;    /* Until that op is done with. */
  struct Use* uses;           /* The operands that read it, while its writer is in no job. */
  TfxId former;               /* While it is a variable's pending value: the value before it. */
  uint32_t successors;        /* How many of its readers hold it as their former value. */
  uint32_t slot;              /* Zero, except while a batch is being numbered. */
  struct CacheEntry* derived; /* Its packed forms. */
  uint64_t refused_at;        /* When the cache last had no room for one, by its own clock. */
  TfxId next_free;
} Tensor;

/* Makes room, so that the next `count` calls of tensor_add succeed. Moves every Tensor. */
Status tensors_reserve(size_t count);

/* Adds a tensor that the caller claims, and that has no data yet. */
Tensor* tensor_add(size_t bytes);

Tensor* tensor_of(TfxId id);

/* Returns NULL unless the id, which may be any number, names a tensor that the caller claims. */
Tensor* tensor_claimed(TfxId id);

static inline bool tensor_is_ready(const Tensor* tensor) {
  return tensor->data != NULL;
}

/* Whether it matters to anything but `known_readers` of its readers. */
static inline bool tensor_is_needed(const Tensor* tensor, uint32_t known_readers) {
  return tensor->claims != 0 || tensor->is_timed || tensor->readers != known_readers;
}

void tensor_set_claims(Tensor* tensor, uint32_t claims);

/* Gives the tensor another block or NULL, and returns the one that it had. */
void* tensor_swap_data(Tensor* tensor, void* data);

/* Destroys the tensor if nothing holds it any more. */
void tensor_collect(Tensor* tensor);

/* Of a ready float32 tensor. The answer is remembered, as values never change. */
float tensor_largest_magnitude(Tensor* tensor);

/* The values that the caller has released, and that live only because of pending work. */
size_t tensors_retained_bytes(void);

void tensors_reset(void);
