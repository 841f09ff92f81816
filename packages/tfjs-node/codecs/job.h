/* What the formats share. One picture is decoded or encoded at a time. */
#pragma once

#include <setjmp.h>
#include <stddef.h>

#include "codecs.h"

#define CUT_OFF "the file is cut off"

typedef struct {
  /* Where `fail` jumps to. Each exported function sets it. */
  jmp_buf on_failure;
  /* Frees what a library holds. It must cope with a job that failed at any point. */
  void (*close)(void);
  uint32_t size;
  uint32_t position;
  /* `channels` starts as the caller's wish, and a decoder's open function replaces a 0. */
  Shape shape;
} Job;

extern Job job;

_Noreturn void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

/* Returns zeroed memory that lasts until the job is closed. */
void* job_allocate(size_t count, size_t size);

/* Fails if a picture is empty or past the limits. */
void check_size(uint32_t frames, uint32_t height, uint32_t width);

/* Fails if the file is shorter than the least that a picture of this size can be packed into. */
void check_plausible(uint64_t least_bytes, uint32_t height, uint32_t width);

/* Reads on from `job.position`, and returns how many of the bytes there were. */
uint32_t read_some(uint8_t* target, uint32_t count);

/* Fails at the end of the input. */
void read_exactly(uint8_t* target, uint32_t count);

/* Writes RGBA pixels with the job's channels, which are 1, 3 or 4. */
void write_rgba(const uint8_t* pixels, uint32_t count);
