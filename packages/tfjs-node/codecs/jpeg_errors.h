#pragma once

/* jpeglib.h includes nothing itself. */
#include <stdio.h>

#include <jpeglib.h>

/* Turns libjpeg's errors into `fail`, and drops its warnings, as TensorFlow decodes despite them.
 */
struct jpeg_error_mgr* jpeg_errors(void);
