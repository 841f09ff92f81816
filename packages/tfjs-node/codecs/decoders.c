#include "decoders.h"

static Decode decode;

const Shape* codec_open(Format format, uint32_t size, uint32_t channels, bool first_frame_only,
                        uint32_t ratio, bool fancy_upscaling, bool recover_truncated,
                        float acceptable_fraction, bool accurate_dct) {
  if (setjmp(job.on_failure)) return NULL;
  job.size = size;
  job.shape = (Shape){.frames = 1, .channels = channels};
  switch (format) {
    case FORMAT_JPEG:
      decode = open_jpeg((JpegOptions){ratio, fancy_upscaling, recover_truncated,
                                       acceptable_fraction, accurate_dct});
      break;
    case FORMAT_PNG:
      decode = open_png();
      break;
    case FORMAT_GIF:
      decode = open_gif(first_frame_only);
      break;
    case FORMAT_BMP:
      decode = open_bmp();
      break;
  }
  return &job.shape;
}

bool codec_decode(void) {
  if (setjmp(job.on_failure)) return false;
  decode();
  return true;
}
