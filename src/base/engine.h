/* What is known about the WebAssembly engine and its processor. Plans are made for these facts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  size_t threads; /* The calling one included. */
  bool is_x86;
  /* Whether the compiler keeps 15 vectors in registers across a loop. V8 before version 13 spills
   * them, and then runs at half speed. */
  bool large_tiles;
  /* Whether it also joins pairs of vectors into 256-bit ones. See kernels/width.h. */
  bool wide_tiles;
  /* WebAssembly cannot ask for cache sizes, so these are the smallest of common processors. */
  size_t l1_bytes, l2_bytes;
  bool split_every_op;
  bool times_steps;   /* See planner/timing.h. */
  char switches[128]; /* See tfx_set_switches. */
  uint32_t version;   /* Grows at each change, which outdates all plans. */
} Engine;

const Engine* engine_facts(void);

/* Returns the facts for a change. */
Engine* engine_edit(void);

/* Whether the switches leave a path or a planner rule on, and whether they force a path. */
bool engine_allows(const Engine* engine, const char* name);
bool engine_forces(const Engine* engine, const char* name);
