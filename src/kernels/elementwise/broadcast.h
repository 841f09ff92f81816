/* Reads an operand as 32-bit lanes, in the element order of a shape that it broadcasts to. */
#pragma once

#include "ir/node.h"

typedef struct {
  bool is_bytes;
  /* Merged axes, innermost first. A stride of zero repeats. */
  size_t rank;
  struct {
    size_t size, stride;
  } axes[MAX_RANK];
} Broadcast;

bool broadcasts_to(const Operand* operand, const Operand* shape);

void broadcast_init(Broadcast* broadcast, const Operand* operand, const Operand* shape);

/* After this many elements the lanes repeat. */
size_t broadcast_period(const Broadcast* broadcast);

/* Where one element lies, in an operand of 32-bit values that repeats along its innermost axis. */
const void* broadcast_element(const Broadcast* broadcast, const void* data, size_t element);

/* Fills `lanes` with elements [start, start + count), and up to three more with garbage. */
void broadcast_read(const Broadcast* broadcast, const void* data, size_t start, size_t count,
                    int32_t* lanes);
