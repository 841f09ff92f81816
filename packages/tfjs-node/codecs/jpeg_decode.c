#include <string.h>

#include "decoders.h"
#include "jpeg_errors.h"

#define CUT_OFF_ADVICE CUT_OFF ". To get what is there, pass tryRecoverTruncated to decodeJpeg"

enum {
  INPUT_BYTES = 1 << 16,
  /* A scan of a few bytes can cost a pass over the whole picture. Encoders write about ten. */
  MOST_SCANS = 500,
};

static struct jpeg_decompress_struct jpeg;
static JpegOptions options;
static enum { HEADER, SCANS, ROWS } reading;
static bool is_cut_off;

static boolean fill_input(j_decompress_ptr unused) {
  static uint8_t input[INPUT_BYTES];
  uint32_t count = read_some(input, sizeof input);
  if (count == 0) {
    if (reading == HEADER) fail(CUT_OFF);
    if (reading == SCANS && !options.recover_truncated) fail(CUT_OFF_ADVICE);
    /* libjpeg makes up the rest of a picture that ends early. */
    is_cut_off = true;
    input[count++] = 0xff;
    input[count++] = JPEG_EOI;
  }
  jpeg.src->next_input_byte = input;
  jpeg.src->bytes_in_buffer = count;
  return TRUE;
}

static void skip_input(j_decompress_ptr unused, long count) {
  struct jpeg_source_mgr* source = jpeg.src;
  const size_t buffered = (size_t)count < source->bytes_in_buffer ? count : source->bytes_in_buffer;
  source->next_input_byte += buffered;
  source->bytes_in_buffer -= buffered;
  job.position += count - buffered;
}

static void do_nothing(j_decompress_ptr unused) {}

static void check_scans(j_common_ptr unused) {
  if (jpeg.input_scan_number > MOST_SCANS) fail("it has more than %d scans", MOST_SCANS);
}

static void close_jpeg(void) {
  jpeg_destroy_decompress(&jpeg);
}

/* In place. Adobe's programs store the paper that is left, and others the amount of ink. */
static void cmyk_to_rgba(uint8_t* pixels, uint32_t count) {
  const int flip = jpeg.saw_Adobe_marker ? 0 : 255;
  for (uint8_t* pixel = pixels; pixel < pixels + 4 * count; pixel += 4) {
    for (int i = 0; i < 3; i++) pixel[i] = (pixel[i] ^ flip) * (pixel[3] ^ flip) / 255;
    pixel[3] = 255;
  }
}

static void write_row(uint8_t* row) {
  if (jpeg.out_color_space == JCS_CMYK) {
    cmyk_to_rgba(row, jpeg.output_width);
    write_rgba(row, jpeg.output_width);
  } else {
    host_write(row, jpeg.output_width * jpeg.output_components);
  }
}

static void decode_jpeg(void) {
  /* This reads all the scans of a progressive file, of which no row is complete before the end. */
  reading = SCANS;
  jpeg_start_decompress(&jpeg);
  reading = ROWS;
  const uint32_t height = jpeg.output_height;
  uint8_t* row = job_allocate(jpeg.output_width, 4);
  uint32_t done = 0;
  for (; done < height; done++) {
    jpeg_read_scanlines(&jpeg, &row, 1);
    if (is_cut_off && !options.recover_truncated) break;
    write_row(row);
  }
  if (done == height) return;
  if ((float)done / (float)height < options.acceptable_fraction) fail(CUT_OFF_ADVICE);
  for (uint32_t x = 0; x < jpeg.output_width; x++)
    memcpy(row + 4 * x, (uint8_t[]){0, 0, 0, 255}, 4);
  for (; done < height; done++) write_rgba(row, jpeg.output_width);
}

static J_COLOR_SPACE output_colour_space(uint32_t channels) {
  /* libjpeg converts CMYK to nothing else. */
  if (jpeg.num_components == 4) return JCS_CMYK;
  return channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_EXT_RGBA;
}

Decode open_jpeg(JpegOptions given) {
  static struct jpeg_source_mgr source;
  static struct jpeg_progress_mgr progress = {.progress_monitor = check_scans};
  options = given;
  reading = HEADER;
  is_cut_off = false;
  source = (struct jpeg_source_mgr){.init_source = do_nothing,
                                    .fill_input_buffer = fill_input,
                                    .skip_input_data = skip_input,
                                    .resync_to_restart = jpeg_resync_to_restart,
                                    .term_source = do_nothing};
  job.close = close_jpeg;
  jpeg.err = jpeg_errors();
  jpeg_create_decompress(&jpeg);
  jpeg.src = &source;
  jpeg.progress = &progress;
  jpeg_read_header(&jpeg, TRUE);

  check_size(1, jpeg.image_height, jpeg.image_width);
  if (!jpeg.arith_code && !options.recover_truncated && options.acceptable_fraction >= 1) {
    /* Huffman coding spends at least a bit on each block. */
    const jpeg_component_info* first = jpeg.comp_info;
    check_plausible(first->width_in_blocks * first->height_in_blocks / 8, jpeg.image_height,
                    jpeg.image_width);
  }

  if (job.shape.channels == 0) job.shape.channels = jpeg.num_components == 1 ? 1 : 3;
  jpeg.out_color_space = output_colour_space(job.shape.channels);
  jpeg.scale_num = 1;
  jpeg.scale_denom = options.ratio;
  jpeg.do_fancy_upsampling = options.fancy_upscaling;
  jpeg.dct_method = options.accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
  jpeg_calc_output_dimensions(&jpeg);
  job.shape.height = jpeg.output_height;
  job.shape.width = jpeg.output_width;
  return decode_jpeg;
}
