#include "job.h"
#include "jpeg_errors.h"

static struct jpeg_compress_struct jpeg;
static uint8_t output[1 << 16];

static void start_output(j_compress_ptr unused) {
  jpeg.dest->next_output_byte = output;
  jpeg.dest->free_in_buffer = sizeof output;
}

static boolean write_full_output(j_compress_ptr unused) {
  host_write(output, sizeof output);
  start_output(&jpeg);
  return TRUE;
}

static void write_last_output(j_compress_ptr unused) {
  host_write(output, sizeof output - jpeg.dest->free_in_buffer);
}

static void close_jpeg(void) {
  jpeg_destroy_compress(&jpeg);
}

bool codec_encode_jpeg(uint32_t height, uint32_t width, uint32_t channels, int quality,
                       bool progressive, bool optimize_size, bool chroma_downsampling,
                       int density_unit, int x_density, int y_density, uint32_t metadata_size) {
  static struct jpeg_destination_mgr destination = {.init_destination = start_output,
                                                    .empty_output_buffer = write_full_output,
                                                    .term_destination = write_last_output};
  if (setjmp(job.on_failure)) return false;
  check_size(1, height, width);
  job.close = close_jpeg;
  jpeg.err = jpeg_errors();
  jpeg_create_compress(&jpeg);
  jpeg.dest = &destination;
  jpeg.image_height = height;
  jpeg.image_width = width;
  jpeg.input_components = channels;
  jpeg.in_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;

  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, quality, TRUE);
  if (progressive) jpeg_simple_progression(&jpeg);
  if (!chroma_downsampling) jpeg.comp_info->h_samp_factor = jpeg.comp_info->v_samp_factor = 1;
  jpeg.optimize_coding = optimize_size;
  jpeg.density_unit = density_unit;
  jpeg.X_density = x_density;
  jpeg.Y_density = y_density;

  jpeg_start_compress(&jpeg, TRUE);
  if (metadata_size > 0) {
    uint8_t* metadata = job_allocate(metadata_size, 1);
    host_read_metadata(metadata);
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, metadata, metadata_size);
  }
  uint8_t* row = job_allocate(width, channels);
  for (uint32_t y = 0; y < height; y++) {
    host_read(row, y * width * channels, width * channels);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  return true;
}
