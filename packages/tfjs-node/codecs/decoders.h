/* An open function reads the header, completes `job.shape`, and returns the function that writes
 * the samples. Both report a failure through `fail`. */
#pragma once

#include "job.h"

typedef void (*Decode)(void);

typedef struct {
  uint32_t ratio;
  bool fancy_upscaling;
  bool recover_truncated;
  float acceptable_fraction;
  bool accurate_dct;
} JpegOptions;

Decode open_jpeg(JpegOptions given);
Decode open_png(void);
Decode open_gif(bool first_frame_only);
Decode open_bmp(void);
