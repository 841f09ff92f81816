#include <png.h>
#include <zlib.h>

#include "decoders.h"

enum {
  /* The most by which deflate can shrink data. */
  DEFLATE_RATIO = 1032,
  INPUT_BYTES = 1 << 16,
};

static png_structp png;
static png_infop info;
static int passes;

static void on_error(png_structp unused, const char* message) {
  fail("%s", message);
}

static void on_warning(png_structp unused, const char* message) {}

static void on_read(png_structp unused, uint8_t* target, size_t count) {
  read_exactly(target, count);
}

static void on_write(png_structp unused, uint8_t* bytes, size_t count) {
  host_write(bytes, count);
}

static void on_flush(png_structp unused) {}

static void close_reader(void) {
  png_destroy_read_struct(&png, &info, NULL);
}

static void close_writer(void) {
  png_destroy_write_struct(&png, &info);
}

static void create_info(void) {
  info = png_create_info_struct(png);
  if (!info) fail("out of memory");
}

static void decode_png(void) {
  const uint32_t height = job.shape.height, row_bytes = job.shape.width * job.shape.channels;
  /* Each pass of an interlaced file adds to the rows of the earlier ones. */
  const uint32_t kept_rows = passes > 1 ? height : 1;
  uint8_t* rows = job_allocate(kept_rows, row_bytes);
  for (int pass = 1; pass <= passes; pass++) {
    for (uint32_t y = 0; y < height; y++) {
      uint8_t* row = rows + y % kept_rows * row_bytes;
      png_read_row(png, row, NULL);
      if (pass == passes) host_write(row, row_bytes);
    }
  }
  png_read_end(png, NULL);
}

/* Text and colour profiles may inflate to megabytes each. Only a conversion to grey uses gamma. */
static void skip_unused_chunks(void) {
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (const uint8_t*)"gAMA\0sRGB\0sBIT",
                              3);
}

/* As in TensorFlow, a transparent colour counts as a channel only in a palette. */
static uint32_t own_channels(void) {
  if (png_get_color_type(png, info) != PNG_COLOR_TYPE_PALETTE) return png_get_channels(png, info);
  return png_get_valid(png, info, PNG_INFO_tRNS) ? 4 : 3;
}

static void convert_to(uint32_t channels) {
  const bool has_colour = png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR;
  png_set_expand(png);
  png_set_strip_16(png);
  if (channels % 2 == 0) {
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
  } else {
    png_set_strip_alpha(png);
  }
  if (has_colour && channels < 3) png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  if (!has_colour && channels >= 3) png_set_gray_to_rgb(png);
  passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
}

Decode open_png(void) {
  job.close = close_reader;
  png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
  create_info();
  png_set_read_fn(png, NULL, on_read);
  png_set_compression_buffer_size(png, INPUT_BYTES);
  /* check_size has the clearer message. */
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  skip_unused_chunks();
  png_read_info(png, info);

  Shape* shape = &job.shape;
  shape->height = png_get_image_height(png, info);
  shape->width = png_get_image_width(png, info);
  check_size(1, shape->height, shape->width);
  check_plausible((uint64_t)png_get_rowbytes(png, info) * shape->height / DEFLATE_RATIO,
                  shape->height, shape->width);
  if (shape->channels == 0) shape->channels = own_channels();
  convert_to(shape->channels);
  if (png_get_rowbytes(png, info) != shape->width * shape->channels) {
    fail("it cannot be converted to %u channels", shape->channels);
  }
  return decode_png;
}

bool codec_encode_png(uint32_t height, uint32_t width, uint32_t channels, int compression) {
  static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                              PNG_COLOR_TYPE_RGB_ALPHA};
  if (setjmp(job.on_failure)) return false;
  check_size(1, height, width);
  job.close = close_writer;
  png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
  create_info();
  png_set_write_fn(png, NULL, on_write, on_flush);
  png_set_compression_level(png, compression);
  png_set_compression_mem_level(png, MAX_MEM_LEVEL);
  png_set_IHDR(png, info, width, height, 8, types[channels - 1], PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  uint8_t* row = job_allocate(width, channels);
  for (uint32_t y = 0; y < height; y++) {
    host_read(row, y * width * channels, width * channels);
    png_write_row(png, row);
  }
  png_write_end(png, NULL);
  return true;
}
