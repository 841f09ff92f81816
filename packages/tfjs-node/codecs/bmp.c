/* Windows bitmaps: palettes of 1, 4 and 8 bits, run lengths, and colours of 16, 24 and 32 bits. */
#include <string.h>

#include "decoders.h"

/* Positions in the file. */
enum {
  AT_PIXELS_START = 10,
  AT_INFO = 14,
  AT_WIDTH = 18,
  AT_HEIGHT = 22,
  AT_BITS = 28,
  AT_COMPRESSION = 30,
  AT_PALETTE_SIZE = 46,
  AT_MASKS = 54,
  AFTER_MASKS = 70,
};

enum { PLAIN = 0, RUNS_OF_8 = 1, RUNS_OF_4 = 2, MASKS = 3, MASKS_WITH_ALPHA = 6 };
enum { END_OF_ROW, END_OF_PICTURE, MOVE };

static struct {
  uint32_t start, bits, compression;
  bool is_top_down;
  /* Red, green, blue and alpha, for 16 bits or more. */
  uint32_t masks[4];
  /* RGBA. */
  uint8_t palette[256][4];
} bmp;

/* WebAssembly is little-endian, as the file is. */
static uint32_t word_at(const uint8_t* bytes) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

static bool has_runs(void) {
  return bmp.compression == RUNS_OF_8 || bmp.compression == RUNS_OF_4;
}

static uint32_t padded_row_bytes(void) {
  return (job.shape.width * bmp.bits + 31) / 32 * 4;
}

static uint32_t stored_row(uint32_t y) {
  return bmp.is_top_down ? y : job.shape.height - 1 - y;
}

static uint8_t index_at(const uint8_t* bytes, uint32_t x, uint32_t bits) {
  return bytes[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1);
}

static void look_up(uint8_t* rgba, const uint8_t* indices, uint32_t bits) {
  for (uint32_t x = 0; x < job.shape.width; x++) {
    memcpy(rgba + 4 * x, bmp.palette[index_at(indices, x, bits)], 4);
  }
}

/* Scales each field to 8 bits. A missing colour is 0, and a missing alpha is opaque. */
static void unmask(uint8_t* rgba, const uint8_t* row) {
  const uint32_t width = job.shape.width, step = bmp.bits / 8;
  for (int channel = 0; channel < 4; channel++) {
    const uint32_t mask = bmp.masks[channel];
    const int shift = mask ? __builtin_ctz(mask) : 0;
    const uint64_t most = mask >> shift;
    uint8_t* to = rgba + channel;
    for (uint32_t x = 0; x < width; x++) {
      const uint64_t field = (word_at(row + x * step) & mask) >> shift;
      to[4 * x] = most == 255 ? field
                  : most      ? (field * 255 + most / 2) / most
                              : 255 * (channel == 3);
    }
  }
}

static void decode_rows(void) {
  const uint32_t width = job.shape.width, stride = padded_row_bytes();
  /* word_at reads past a pixel that has fewer than 32 bits. */
  uint8_t* row = job_allocate(stride + sizeof(uint32_t), 1);
  uint8_t* rgba = job_allocate(width, 4);
  for (uint32_t y = 0; y < job.shape.height; y++) {
    job.position = bmp.start + stored_row(y) * stride;
    read_exactly(row, (width * bmp.bits + 7) / 8);
    if (bmp.bits <= 8) {
      look_up(rgba, row, bmp.bits);
    } else {
      unmask(rgba, row);
    }
    write_rgba(rgba, width);
  }
}

/* Pixels that the runs pass over keep index 0, and those beyond a row's end are dropped. */
static void expand_runs(uint8_t* indices, const uint8_t* code, const uint8_t* end) {
  const uint32_t width = job.shape.width, height = job.shape.height, bits = bmp.bits;
  for (uint64_t x = 0, y = 0; y < height;) {
    if (end - code < 2) fail(CUT_OFF);
    const uint8_t length = code[0], value = code[1];
    code += 2;
    if (length > 0) {
      for (uint32_t i = 0; i < length && x < width; i++) {
        indices[y * width + x++] = index_at(&value, i % (8 / bits), bits);
      }
    } else if (value == END_OF_ROW) {
      x = 0;
      y++;
    } else if (value == END_OF_PICTURE) {
      return;
    } else {
      const int operand_bytes = value == MOVE ? 2 : (value * bits + 15) / 16 * 2;
      if (end - code < operand_bytes) fail(CUT_OFF);
      if (value == MOVE) {
        x += code[0];
        y += code[1];
      } else {
        for (uint32_t i = 0; i < value && x < width; i++) {
          indices[y * width + x++] = index_at(code, i, bits);
        }
      }
      code += operand_bytes;
    }
  }
}

static void decode_runs(void) {
  const uint32_t width = job.shape.width, code_bytes = job.size - bmp.start;
  uint8_t* code = job_allocate(code_bytes + 1, 1);
  job.position = bmp.start;
  read_exactly(code, code_bytes);
  uint8_t* indices = job_allocate(job.shape.height, width);
  expand_runs(indices, code, code + code_bytes);
  uint8_t* rgba = job_allocate(width, 4);
  for (uint32_t y = 0; y < job.shape.height; y++) {
    look_up(rgba, indices + stored_row(y) * width, 8);
    write_rgba(rgba, width);
  }
}

/* Returns the channels of the picture: 1 if all the colours are grey, and otherwise 3. */
static uint32_t read_palette(const uint8_t* header) {
  const uint32_t stated = word_at(header + AT_PALETTE_SIZE), most = 1U << bmp.bits;
  job.position = AT_INFO + word_at(header + AT_INFO);
  const uint32_t room = (bmp.start - job.position) / 4;
  bool is_grey = true;
  for (uint32_t i = 0; i < most; i++) {
    uint8_t bgr[4] = {0};
    if (i < room && (stated == 0 || i < stated)) read_exactly(bgr, 4);
    /* TensorFlow takes the indices for greys, so files that were made for it may lack a palette. */
    if (room == 0) memset(bgr, i * 255 / (most - 1), 3);
    memcpy(bmp.palette[i], (uint8_t[]){bgr[2], bgr[1], bgr[0], 255}, 4);
    is_grey = is_grey && bgr[0] == bgr[1] && bgr[0] == bgr[2];
  }
  return is_grey ? 1 : 3;
}

/* Returns the channels of the picture. As in TensorFlow, a plain file's fourth byte is alpha. */
static uint32_t read_masks(const uint8_t* header) {
  static const uint32_t of_16_bits[4] = {0x7c00, 0x3e0, 0x1f},
                        of_bytes[4] = {0xff0000, 0xff00, 0xff, 0xff000000};
  const bool is_plain = bmp.compression == PLAIN;
  const void* defaults = bmp.bits == 16 ? of_16_bits : of_bytes;
  memcpy(bmp.masks, is_plain ? defaults : header + AT_MASKS, sizeof bmp.masks);
  const bool header_has_alpha = AT_INFO + word_at(header + AT_INFO) >= AFTER_MASKS;
  if (bmp.bits == 24 || (bmp.compression == MASKS && !header_has_alpha)) bmp.masks[3] = 0;
  return bmp.bits == 32 || bmp.masks[3] ? 4 : 3;
}

static bool is_known_encoding(uint32_t bits) {
  switch (bmp.compression) {
    case PLAIN:
      return bits == 1 || bits == 4 || bits == 8 || bits == 16 || bits == 24 || bits == 32;
    case RUNS_OF_8:
      return bits == 8;
    case RUNS_OF_4:
      return bits == 4;
    case MASKS:
    case MASKS_WITH_ALPHA:
      return bits == 16 || bits == 32;
    default:
      return false;
  }
}

Decode open_bmp(void) {
  static const char advice[] = "Save it again as a Windows bitmap with 24 bits";
  uint8_t header[AFTER_MASKS] = {0};
  const uint32_t header_bytes = read_some(header, sizeof header);
  const uint32_t info_bytes = word_at(header + AT_INFO);
  if (info_bytes == 12) fail("it is an OS/2 bitmap. %s", advice);
  bmp.start = word_at(header + AT_PIXELS_START);
  if (header_bytes < AT_MASKS || bmp.start > job.size) fail(CUT_OFF);
  if (bmp.start < AT_INFO + (uint64_t)info_bytes) fail("its pixels start inside its header");
  bmp.bits = word_at(header + AT_BITS) & 0xffff;
  bmp.compression = word_at(header + AT_COMPRESSION);
  if (!is_known_encoding(bmp.bits)) {
    fail("it has %u bits to a pixel and compression %u. %s", bmp.bits, bmp.compression, advice);
  }

  Shape* shape = &job.shape;
  const uint32_t height = word_at(header + AT_HEIGHT);
  bmp.is_top_down = (int32_t)height < 0;
  shape->height = bmp.is_top_down ? -height : height;
  shape->width = word_at(header + AT_WIDTH);
  check_size(1, shape->height, shape->width);
  const uint32_t own_channels = bmp.bits <= 8 ? read_palette(header) : read_masks(header);
  if (shape->channels == 0) shape->channels = own_channels;
  if (has_runs()) return decode_runs;
  check_plausible(bmp.start + (uint64_t)(shape->height - 1) * padded_row_bytes(), shape->height,
                  shape->width);
  return decode_rows;
}
