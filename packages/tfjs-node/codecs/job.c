#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  /* As int32 RGBA, this many take half of the backend's heap. */
  MOST_MEGAPIXELS = 128,
  /* This is libpng's default, and so TensorFlow's limit. */
  LONGEST_SIDE = 1000000,
  MOST_BLOCKS = 4,
};

Job job;

static char message[256];
static void* blocks[MOST_BLOCKS];
static size_t block_count;

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  longjmp(job.on_failure, 1);
}

const char* codec_error(void) {
  return message;
}

void* job_allocate(size_t count, size_t size) {
  void* block = block_count < MOST_BLOCKS ? calloc(count, size) : NULL;
  if (!block) fail("out of memory");
  return blocks[block_count++] = block;
}

void codec_close(void) {
  if (job.close) job.close();
  while (block_count > 0) free(blocks[--block_count]);
  job = (Job){0};
}

void check_size(uint32_t frames, uint32_t height, uint32_t width) {
  char size[80];
  const int start = frames == 1 ? 0 : snprintf(size, sizeof size, "%u frames of ", frames);
  snprintf(size + start, sizeof size - start, "%u × %u pixels", width, height);
  const double pixels = (double)frames * height * width;
  if (pixels == 0) fail("it is empty, with %s", size);
  if (pixels > MOST_MEGAPIXELS * 1e6) {
    fail("it has %s, and the limit is %d million pixels", size, MOST_MEGAPIXELS);
  }
  if (height > LONGEST_SIDE || width > LONGEST_SIDE) {
    fail("it has %s, and the limit for a side is %d", size, LONGEST_SIDE);
  }
}

void check_plausible(uint64_t least_bytes, uint32_t height, uint32_t width) {
  if (job.size >= least_bytes) return;
  fail(CUT_OFF ", or its header is wrong: %u bytes cannot hold %u × %u pixels", job.size, width,
       height);
}

uint32_t read_some(uint8_t* target, uint32_t count) {
  if (job.position >= job.size) return 0;
  if (count > job.size - job.position) count = job.size - job.position;
  host_read(target, job.position, count);
  job.position += count;
  return count;
}

void read_exactly(uint8_t* target, uint32_t count) {
  if (read_some(target, count) < count) fail(CUT_OFF);
}

/* These are the weights of ITU-R BT.601, as in libjpeg and TensorFlow. */
static uint8_t luma(const uint8_t* rgb) {
  return (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;
}

void write_rgba(const uint8_t* pixels, uint32_t count) {
  enum { PIECE = 4096 };
  static uint8_t samples[3 * PIECE + 1];
  const uint32_t channels = job.shape.channels;
  if (channels == 4) {
    host_write(pixels, 4 * count);
    return;
  }
  for (uint32_t first = 0; first < count; first += PIECE) {
    const uint32_t length = count - first < PIECE ? count - first : PIECE;
    const uint8_t* from = pixels + 4 * first;
    if (channels == 3) {
      /* The next pixel overwrites the fourth byte. */
      for (uint32_t i = 0; i < length; i++) memcpy(samples + 3 * i, from + 4 * i, 4);
    } else {
      for (uint32_t i = 0; i < length; i++) samples[i] = luma(from + 4 * i);
    }
    host_write(samples, channels * length);
  }
}
