/* The codec module's interface. It holds neither a whole file nor, where the format allows, a whole
 * picture: it asks its host for the input piece by piece, and hands over the output in order.
 * packages/tfjs-node/src/images/codecs.ts is the other side. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(#name))) name
#define IMPORT(name) __attribute__((import_module("host"), import_name(#name))) name

typedef enum { FORMAT_JPEG, FORMAT_PNG, FORMAT_GIF, FORMAT_BMP } Format;

typedef struct {
  uint32_t frames, height, width, channels;
} Shape;

/* The input is a file for a decoder, and one byte for each sample for an encoder. */
void IMPORT(host_read)(uint8_t* target, uint32_t position, uint32_t count);
void IMPORT(host_read_metadata)(uint8_t* target);
void IMPORT(host_write)(const uint8_t* bytes, uint32_t count);

/* Reads a file's header, and returns null if it fails. `channels` is 1, 3, 4, or 0 for the file's
 * own. The arguments from `ratio` on are those of TensorFlow's DecodeJpeg. */
const Shape* EXPORT(codec_open)(Format format, uint32_t size, uint32_t channels,
                                bool first_frame_only, uint32_t ratio, bool fancy_upscaling,
                                bool recover_truncated, float acceptable_fraction,
                                bool accurate_dct);

/* Writes exactly the samples of the shape that codec_open returned, or returns false. */
bool EXPORT(codec_decode)(void);

/* `density_unit` is JFIF's, and the metadata becomes an APP1 segment unless its size is 0. */
bool EXPORT(codec_encode_jpeg)(uint32_t height, uint32_t width, uint32_t channels, int quality,
                               bool progressive, bool optimize_size, bool chroma_downsampling,
                               int density_unit, int x_density, int y_density,
                               uint32_t metadata_size);

bool EXPORT(codec_encode_png)(uint32_t height, uint32_t width, uint32_t channels, int compression);

/* Frees all that the calls above took. It must end each job, whether that failed or not. */
void EXPORT(codec_close)(void);

/* The cause of the last failure. */
const char* EXPORT(codec_error)(void);
