/* The parameters of each op, declared once for C and TypeScript. The build reads this file, and
 * writes to js/generated/params.ts an enum for each enum, and functions that give the words of each
 * struct: fftParams returns them, and pushFftParams adds them to a list. Give each field a line of
 * its own, and as its type int32_t, an enum or one of the three below. */
#pragma once

#include <stdint.h>

/* Parameters arrive as 32-bit words, so a double has only their alignment. Any nonzero Bool32 is
 * true. */
typedef int32_t Bool32;
typedef float Float32 __attribute__((may_alias));
typedef double Float64 __attribute__((may_alias, aligned(4)));

/* A function of functions.def, and the bits of its two constants. */
typedef struct {
  int32_t function;
  int32_t constant0;
  int32_t constant1;
} ElementwiseParams;

typedef struct {
  Bool32 transpose_a;
  Bool32 transpose_b;
  Bool32 in_int8; /* Only for float32, one right-hand matrix and no transpose_a. */
} MatmulParams;

/* A GRU applies its reset gate to the hidden state before the weights do, or after them. */
typedef enum {
  RECURRENT_CELL_PLAIN,
  RECURRENT_CELL_GRU,
  RECURRENT_CELL_GRU_RESET_AFTER,
  RECURRENT_CELL_LSTM
} RecurrentCell;

typedef struct {
  RecurrentCell cell;
  Bool32 is_reversed;
} RecurrenceParams;

/* The rows of the table in kernels/gemm/quantized.c. Only a matmul asks for the last one. */
typedef enum { WEIGHT_KIND_INT8, WEIGHT_KIND_INT4, WEIGHT_KIND_ROUNDED_FLOAT } WeightKind;

typedef struct {
  WeightKind kind;
  int32_t depth;
  int32_t columns;
  Bool32 has_zeros; /* Without them, the middle of the values' range stands for zero. */
} QuantizedParams;

/* How a file holds quantised values. It follows the QuantizedParams of pack_quantized. */
typedef struct {
  int32_t block_size; /* The terms that share a scale. */
  Bool32 is_signed;   /* Only for 8 bits. */
  Bool32 by_column;   /* Whether a column's terms lie side by side, as they must in 4 bits. */
} QuantizedSourceParams;

/* One spatial axis of a convolution or a pool. `pad` is the padding before the input. */
typedef struct {
  int32_t size;
  int32_t stride;
  int32_t dilation;
  int32_t pad;
} WindowParams;

typedef struct {
  Bool32 is_imaginary;
} ComplexPartParams;

/* Layout. A transpose has one of these for each axis of its output: the axis of x that it is. */
typedef struct {
  int32_t source;
} TransposeAxis;

/* A slice has one for each axis. The step may be negative. */
typedef struct {
  int32_t first;
  int32_t step;
} SliceAxis;

typedef struct {
  int32_t axis;
} ConcatParams;

/* A pad has one for each axis and then PadParams, and a mirror_pad then has MirrorPadParams.
 * space_to_batch and batch_to_space have a BlockAxis for each spatial axis, and then one of these
 * for each. The output's shape gives the padding or crop after an axis. */
typedef struct {
  int32_t before;
} PadAxis;

/* The bits of the value. Only complex64 uses the second word. */
typedef struct {
  int32_t bits;
  int32_t imaginary_bits;
} PadParams;

/* The mirror image either skips the element at the edge, or repeats it. */
typedef struct {
  Bool32 skips_edge;
} MirrorPadParams;

typedef struct {
  int32_t size;
} BlockAxis;

/* Reductions */
typedef enum {
  REDUCTION_SUM,
  REDUCTION_PRODUCT,
  REDUCTION_MAX,
  REDUCTION_MIN,
  REDUCTION_MEAN
} Reduction;

/* `axes` has a bit for each axis to reduce. */
typedef struct {
  Reduction reduction;
  int32_t axes;
} ReduceParams;

typedef struct {
  int32_t axis;
  Bool32 finds_least;
} ArgReduceParams;

/* An exclusive scan leaves each element out of its own result. */
typedef struct {
  int32_t axis;
  Bool32 multiplies;
  Bool32 exclusive;
  Bool32 reverse;
} ScanParams;

typedef struct {
  int32_t radius;
} NeighbourSumParams;

/* Pooling. This is what the index of a maximum counts elements from. */
typedef enum { INDEX_ORIGIN_IMAGE, INDEX_ORIGIN_BATCH, INDEX_ORIGIN_FILTER } IndexOrigin;

/* These follow the window's. A tie goes to the first tap. */
typedef struct {
  IndexOrigin origin;
} MaxPoolArgmaxParams;

/* Images. An op that is not bilinear takes the nearest pixel. */
typedef struct {
  Bool32 is_bilinear;
  Bool32 align_corners;
  Bool32 half_pixel_centers;
} ResizeParams;

/* `outside` is the value of points outside the image. */
typedef struct {
  Bool32 is_bilinear;
  Float32 outside;
} CropAndResizeParams;

/* What a point outside the image reads. */
typedef enum { FILL_MODE_CONSTANT, FILL_MODE_REFLECT, FILL_MODE_WRAP, FILL_MODE_NEAREST } FillMode;

typedef struct {
  Bool32 is_bilinear;
  FillMode fill_mode;
} TransformParams;

typedef struct {
  Float64 cosine;
  Float64 sine;
  Float64 center_x;
  Float64 center_y;
} RotateParams;

/* The alpha byte, for an image that has none. */
typedef struct {
  int32_t alpha;
} ToRgbaParams;

/* Indexing. A reindex has one of these for each axis of the old shape, and then of the new. */
typedef struct {
  int32_t size;
} ReindexAxis;

/* A mean divides each sum by its number of rows. */
typedef struct {
  Bool32 is_mean;
} SegmentSumParams;

/* `sigma` is that of soft suppression, or 0. */
typedef struct {
  Float64 overlap_threshold;
  Float64 score_threshold;
  Float64 sigma;
} NonMaxSuppressionParams;

typedef struct {
  Bool32 goes_after_equals;
} SearchSortedParams;

/* If each row adds up to 1 but for rounding, the rounding is corrected. Otherwise the last outcome
 * takes whatever is left. */
typedef struct {
  Bool32 adds_up_to_one;
} MultinomialParams;

/* The partition holds either splits or a row for each item. `rows` and `width` are those of the
 * dense tensor. */
typedef struct {
  Bool32 is_splits;
  int32_t rows;
  int32_t width;
} RaggedCellsParams;

/* Generators and signals. These are the bits of the value, or of its real part. */
typedef struct {
  int32_t bits;
} FillParams;

typedef struct {
  Float64 start;
  Float64 step;
} RangeParams;

typedef struct {
  Bool32 is_inverse;
} FftParams;
