/* Usage: fuzz FIRST_SEED CASES FILE...
 * Each case damages one of the files. The damaged file must give exactly the samples of its shape,
 * or a message. It must leak nothing, do the same a second time, and leave the next decode right.
 */
#include <sanitizer/allocator_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "codecs.h"

enum {
  MOST_FILE_BYTES = 1 << 15,
  /* A larger picture is opened and then closed, as when the backend has no room for it. */
  MOST_PIXELS = 1 << 16,
};

typedef struct {
  uint8_t bytes[MOST_FILE_BYTES];
  uint32_t size;
} File;

typedef struct {
  bool succeeded;
  uint32_t count, checksum;
} Outcome;

static uint32_t seed;
static uint64_t state;
static const File* input;
static Outcome output;

static void expect(bool condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "seed %u: %s\n", seed, what);
  exit(1);
}

/* ASan calls this before its report. */
void __asan_on_error(void) {  // NOLINT(bugprone-reserved-identifier)
  fprintf(stderr, "seed %u:\n", seed);
}

static uint32_t draw(uint32_t limit) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return ((state ^ state >> 29) * 0x9e3779b97f4a7c15U >> 32) % limit;
}

void host_read(uint8_t* target, uint32_t position, uint32_t count) {
  expect((uint64_t)position + count <= input->size, "it read past the end of the file");
  memcpy(target, input->bytes + position, count);
}

void host_read_metadata(uint8_t* target) {
  *target = 0;
}

void host_write(const uint8_t* bytes, uint32_t count) {
  output.count += count;
  output.checksum = crc32(output.checksum, bytes, count);
}

static Outcome finish(bool succeeded) {
  expect(succeeded || *codec_error(), "it failed without a message");
  output.succeeded = succeeded;
  codec_close();
  return output;
}

/* Each option comes from other bits of `choice`. */
static Outcome decode(const File* file, Format format, uint32_t choice) {
  static const uint32_t channels[] = {0, 1, 3, 4};
  input = file;
  output = (Outcome){0};
  const Shape* shape =
      codec_open(format, file->size, channels[choice & 3], choice >> 2 & 1, 1 << (choice >> 3 & 3),
                 choice >> 5 & 1, choice >> 6 & 1, choice >> 7 & 1 ? 0.2F : 1, choice >> 8 & 1);
  if (!shape) return finish(false);
  const uint32_t pixels = shape->frames * shape->height * shape->width;
  if (pixels > MOST_PIXELS) return finish(true);
  const bool succeeded = codec_decode();
  expect(output.count <= pixels * shape->channels, "it wrote too many samples");
  expect(!succeeded || output.count == pixels * shape->channels, "it wrote too few samples");
  return finish(succeeded);
}

/* Takes a file's bytes for samples. A side may be 0, which must be refused. */
static void encode(const File* file) {
  const uint32_t channels = 1 + draw(4), width = draw(20);
  const uint32_t height = draw(1 + file->size / (1 + width * channels)) % 20;
  input = file;
  const bool succeeded = channels % 2 == 0 || draw(2)
                             ? codec_encode_png(height, width, channels, draw(10))
                             : codec_encode_jpeg(height, width, channels, draw(101), draw(2),
                                                 draw(2), draw(2), 1, 1, 1, draw(2));
  expect(finish(succeeded).succeeded == (height * width > 0), "an encoder's result is wrong");
}

static void damage(File* file) {
  static const uint8_t extremes[] = {0, 1, 2, 4, 8, 16, 32, 0x7f, 0x80, 0xfe, 0xff};
  /* Headers come first, and hold most of what a decoder trusts. */
  const uint32_t reach = draw(2) ? file->size : 40 << draw(3);
  const uint32_t at = draw(reach < file->size ? reach : file->size), from = draw(file->size);
  const uint32_t room = file->size - (at > from ? at : from),
                 length = 1 + draw(room < 64 ? room : 64);
  switch (draw(8)) {
    case 0:
      file->size = from + 1;
      break;
    case 1:
      memmove(file->bytes + at, file->bytes + from, length);
      break;
    case 2:
      memset(file->bytes + at, extremes[draw(sizeof extremes)], length < 4 ? length : 4);
      break;
    case 3:
    case 4:
      file->bytes[at] = extremes[draw(sizeof extremes)];
      break;
    default:
      file->bytes[at] ^= 1 << draw(8);
  }
}

static void mend_adler(uint8_t* stream, uint32_t size) {
  static uint8_t rows[2 * MOST_FILE_BYTES];
  z_stream raw = {
      .next_in = stream + 2, .avail_in = size - 2, .next_out = rows, .avail_out = sizeof rows};
  inflateInit2(&raw, -MAX_WBITS);
  inflate(&raw, Z_FINISH);
  const uint32_t sum = __builtin_bswap32(adler32(1, rows, raw.total_out));
  memcpy(stream + size - 4, &sum, 4);
  inflateEnd(&raw);
}

/* Without this, nearly every damaged PNG would fail at a checksum. */
static void mend_checksums(File* file) {
  for (uint32_t at = 8; at + 12 <= file->size;) {
    uint32_t word;
    memcpy(&word, file->bytes + at, 4);
    const uint32_t length = __builtin_bswap32(word);
    if (length > file->size - at - 12) return;
    if (length > 6 && !memcmp(file->bytes + at + 4, "IDAT", 4))
      mend_adler(file->bytes + at + 8, length);
    word = __builtin_bswap32(crc32(0, file->bytes + at + 4, length + 4));
    memcpy(file->bytes + at + 8 + length, &word, 4);
    at += length + 12;
  }
}

static bool are_equal(Outcome a, Outcome b) {
  return a.succeeded == b.succeeded && a.count == b.count && a.checksum == b.checksum;
}

static Format format_of(const File* file) {
  const uint8_t first = file->bytes[0];
  return first == 0xff   ? FORMAT_JPEG
         : first == 0x89 ? FORMAT_PNG
         : first == 'G'  ? FORMAT_GIF
                         : FORMAT_BMP;
}

/* Returns whether the damaged file was accepted. */
static bool run_case(const File* good, Outcome expected) {
  static File bad;
  const Format format = format_of(good);
  const size_t allocated = __sanitizer_get_current_allocated_bytes();
  bad.size = good->size;
  memcpy(bad.bytes, good->bytes, good->size);
  for (uint32_t left = 1 + draw(3); left > 0; left--) damage(&bad);
  if (format == FORMAT_PNG && draw(8)) mend_checksums(&bad);

  const uint32_t choice = draw(1 << 9);
  const Outcome first = decode(&bad, format, choice);
  expect(are_equal(decode(good, format, 0), expected), "the next decode was wrong");
  expect(are_equal(decode(&bad, format, choice), first), "the result depends on an earlier job");
  if (draw(16) == 0) encode(good);
  expect(__sanitizer_get_current_allocated_bytes() == allocated, "it leaked");
  return first.succeeded;
}

int main(int argc, char** argv) {
  const uint32_t first_seed = atoi(argv[1]), cases = atoi(argv[2]), count = argc - 3;
  File* files = calloc(count, sizeof *files);
  Outcome* expected = calloc(count, sizeof *expected);
  for (uint32_t i = 0; i < count; i++) {
    FILE* stream = fopen(argv[3 + i], "rb");
    files[i].size = fread(files[i].bytes, 1, MOST_FILE_BYTES, stream);
    fclose(stream);
    expected[i] = decode(&files[i], format_of(&files[i]), 0);
    expect(expected[i].succeeded, argv[3 + i]);
  }
  uint32_t accepted = 0;
  for (seed = first_seed; seed < first_seed + cases; seed++) {
    state = seed;
    const uint32_t i = draw(count);
    accepted += run_case(&files[i], expected[i]);
  }
  printf("{\"accepted\": %u, \"refused\": %u}\n", accepted, cases - accepted);
  free(files);
  free(expected);
  return 0;
}
