/* Products with a file's weights in 8 or 4 bits, against a naive loop in float64. Each result must
 * be within what the rounding of its inputs can cost, which is nothing for most rows that are
 * drawn. */
#include <math.h>

#include "suites.h"
#include "sweep.h"

typedef struct {
  QuantizedParams shape;
  QuantizedSourceParams source;
  int32_t blocks;
  const uint8_t* bytes;
  const float *scales, *zeros;
} Matrix;

NAIVE static double weight_at(const Matrix* matrix, int32_t term, int32_t column) {
  const QuantizedParams* shape = &matrix->shape;
  const int32_t size = matrix->source.block_size, block = column * matrix->blocks + term / size;
  const int32_t at = matrix->source.by_column ? column * matrix->blocks * size + term
                                              : term * shape->columns + column;
  int32_t value, middle;
  if (shape->kind == WEIGHT_KIND_INT4) {
    value = matrix->bytes[at / 2] >> at % 2 * 4 & 15, middle = 8;
  } else if (matrix->source.is_signed) {
    value = (matrix->bytes[at] ^ 128) - 128, middle = 0;
  } else {
    value = matrix->bytes[at], middle = 128;
  }
  return (value - (shape->has_zeros ? matrix->zeros[block] : middle)) * matrix->scales[block];
}

static void* values_of(Value value) {
  return tfx_tensor_data(value.id);
}

/* Returns the call that packs the matrix. Bytes that are all alike make the largest sums. */
static Call draw_matrix(Matrix* matrix, int32_t depth, int32_t columns) {
  static const uint8_t extremes[] = {0x00, 0x7f, 0x80, 0xff};
  const bool is_int4 = random_int(0, 1), has_zeros = random_int(0, 1);
  const bool is_signed = !is_int4 && random_int(0, 1), by_column = is_int4 || random_int(0, 1);
  const int32_t size = is_int4 ? 32 * random_int(1, 4) : depth, blocks = (depth + size - 1) / size;
  const WeightKind kind = is_int4 ? WEIGHT_KIND_INT4 : WEIGHT_KIND_INT8;
  Call pack = {OP_pack_quantized, 2 + has_zeros, 1, 7,
               .params = {kind, depth, columns, has_zeros, size, is_signed, by_column}};
  const int32_t words = ((columns * blocks * size >> is_int4) + 3) / 4;
  pack.operands[0] = random_tensor((Value){0, TFX_INT32, 1, {words}});
  pack.operands[1] = random_tensor(FLOATS(columns, blocks));
  if (has_zeros) pack.operands[2] = random_tensor(FLOATS(columns, blocks));
  const int32_t each =
      is_int4 ? (depth + 31) / 32 * (5 + has_zeros) : (depth + 15) / 16 * 4 + 2 + has_zeros;
  pack.operands[pack.input_count] = (Value){0, TFX_INT32, 1, {(columns + 15) / 16 * 16 * each}};

  uint8_t* bytes = values_of(pack.operands[0]);
  float* zeros = has_zeros ? values_of(pack.operands[2]) : NULL;
  const int32_t extreme = random_int(0, 3) == 0 ? PICK(extremes) : -1;
  for (int32_t i = 0; i < 4 * words; i++) bytes[i] = extreme < 0 ? random_int(0, 255) : extreme;
  for (int32_t i = 0; has_zeros && i < columns * blocks; i++) {
    zeros[i] = random_int(0, is_int4 ? 15 : 255) - (is_signed ? 128 : 0);
  }
  *matrix = (Matrix){{kind, depth, columns, has_zeros},
                     {size, is_signed, by_column},
                     blocks,
                     bytes,
                     values_of(pack.operands[1]),
                     zeros};
  return pack;
}

/* Returns by how much rounding may move a value. Whole numbers lose nothing if they span 127 in
 * each scale's reach: from zero up in 4 bits, and from anywhere in 8. */
static double draw_row(float* row, const QuantizedParams* shape) {
  const bool is_int4 = shape->kind == WEIGHT_KIND_INT4, is_whole = random_int(0, 3) != 0;
  const int32_t low = is_int4 ? -127 : shape->depth == 1 ? 0 : random_int(-127, 0);
  const int32_t high = is_int4 ? 127 : low + 127;
  const bool is_level = random_int(0, 5) == 0;
  for (int32_t k = 0; k < shape->depth; k++) {
    row[k] = k % 32 == 0 ? high : k == 1 ? low : is_level ? high : random_int(low, high);
    if (!is_whole && k % 32 > 1) row[k] *= 0.77f;
  }
  if (random_int(0, 40) == 0)
    row[random_int(0, shape->depth - 1)] = random_int(0, 1) ? NAN : INFINITY;
  return is_whole ? 0 : 0.5;
}

static struct { double value, tolerance; } * expected;

NAIVE static void multiply_naively(const Matrix* matrix, float* x, int32_t rows) {
  const int32_t depth = matrix->shape.depth, columns = matrix->shape.columns;
  double* weights = malloc(sizeof *weights * depth * columns);
  for (int32_t i = 0; i < depth * columns; i++)
    weights[i] = weight_at(matrix, i % depth, i / depth);
  for (int32_t row = 0; row < rows; row++, x += depth) {
    const double rounding = draw_row(x, &matrix->shape);
    for (int32_t column = 0; column < columns; column++) {
      double sum = 0, tolerance = 0;
      for (int32_t k = 0; k < depth; k++) {
        const double weight = weights[column * depth + k];
        sum += x[k] * weight;
        tolerance += fabs(weight) * (rounding + 127e-6);
      }
      expected[row * columns + column].value = sum;
      expected[row * columns + column].tolerance = tolerance;
    }
  }
  free(weights);
}

static void compare_with_expected(const Call* call) {
  const float* actual = read_tensor(&call->operands[2]);
  for (size_t i = 0, size = value_size(&call->operands[2]); i < size; i++) {
    const double wanted = expected[i].value;
    EXPECT(isfinite(wanted) ? fabs(actual[i] - wanted) <= expected[i].tolerance : isnan(actual[i]),
           "value %zu is %.9g, not %.9g", i, actual[i], wanted);
  }
}

void sweep_quantized(const SuiteOptions* options) {
  FOR_EACH_CASE(options, "quantized") {
    /* One size at a time may be large enough for several blocks and items. */
    const int32_t large = random_int(0, 11);
    const int32_t rows = large == 0         ? random_int(100, 300)
                         : random_int(0, 3) ? random_edge_size()
                                            : 1;
    const int32_t depth =
        large == 1 ? random_int(100, 2500) : random_edge_size() * random_int(1, 4);
    const int32_t columns =
        large == 2 ? random_int(900, 1200) : random_edge_size() * random_int(1, 3);
    Matrix matrix;
    Call pack = draw_matrix(&matrix, depth, columns);
    Call call = {OP_quantized_matmul, 2, 1, PARAM_WORDS(QuantizedParams),
                 .params = {matrix.shape.kind, depth, columns, matrix.shape.has_zeros}};
    call.operands[0] = random_tensor(FLOATS(rows, depth));
    call.operands[2] = FLOATS(rows, columns);
    expected = malloc(sizeof *expected * rows * columns);
    multiply_naively(&matrix, values_of(call.operands[0]), rows);
    EXPECT_OK(record_call(&pack));
    call.operands[1] = pack.operands[pack.input_count];
    for_each_path(&call, compare_with_expected);
    free(expected);
    tfx_tensor_release(call.operands[0].id);
    release_operands(&pack);
  }
}
