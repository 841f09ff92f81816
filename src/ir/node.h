/* An op with its operands, as the planner and the kernels see it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/sizes.h"
#include "ir/params.h"

enum { MAX_RANK = 32 };

typedef enum {
#define OP(name, ...) OP_##name,
#define FUSED_OP OP
#include "ir/ops.def"
#undef FUSED_OP
#undef OP
  OP_COUNT
} OpCode;

enum {
  RECORDED_OP_COUNT = 0
#define OP(...) +1 /* NOLINT(bugprone-macro-parentheses): it is a term of this sum. */
#define FUSED_OP(...)
#include "ir/ops.def"
#undef FUSED_OP
#undef OP
};

/* What the runtime and the planner need to know of an op. */
enum {
  WORKS_IN_PLACE = 1, /* Its output may overwrite an input of the same size. */
  TAKES_EPILOGUE = 2, /* It can apply an elementwise expression to its float32 result. */
  TAKES_BYTES = 4,    /* Its operands may be uint8, where its check agrees. */
  FIRST_READ = 8
};

/* The values of this input decide validity, so it is computed before the check. */
#define READS(input) (FIRST_READ << (input))

typedef struct {
  const char* name;
  size_t fewest_inputs, most_inputs, output_count;
  uint32_t traits;
} OpInfo;

extern const OpInfo ops[OP_COUNT];

/* A plan numbers its blocks of memory from 1, and each run gives every such slot an address. */
enum { NO_SLOT = 0 };

/* A place in a slot, in bytes. With NO_SLOT the offset is an address, so all zeros means NULL. */
typedef struct {
  uint32_t slot, offset;
} Buffer;

/* A tensor under one shape. The runtime has checked that no dimension is negative, that the
 * product of the nonzero ones is below 2^31, and that the storage has exactly this size. */
typedef struct {
  const int32_t* dims;
  int32_t rank;
  TfxDtype dtype;
  size_t size; /* In elements. */
  Buffer buffer;
  /* The values, where they are at hand: in a check for the inputs marked READS, and in an operand
   * that bound_input returns. */
  void* data;
} Operand;

typedef struct {
  OpCode op;
  size_t input_count, output_count, param_count;
  Operand* inputs; /* The op's own, and then those that its expression reads. */
  Operand* outputs;
  const int32_t* params;
  /* The chain of a fused elementwise op, or the epilogue of an op that takes one; or NULL. */
  const struct Expression* expression;
  uint32_t label; /* The caller's number for where the op came from, or 0. */
} Node;

/* The node of a depthwise convolution that is fused with a 1x1 one before it, after it, or both.
 * Its inputs are those of all the parts, without the tensors between them. */
typedef struct {
  Node node;
  const Node *expand, *depthwise, *project;
} SeparableNode;

/* A node's parameters as a struct of params.h. A check first makes sure of HAS_PARAMS. */
#define PARAMS(node, Type) ((const Type*)(node)->params)
#define PARAM_WORDS(Type) (sizeof(Type) / sizeof(int32_t))
#define HAS_PARAMS(node, Type) ((node)->param_count == PARAM_WORDS(Type))

static inline size_t dtype_bytes(TfxDtype dtype) {
  if (dtype == TFX_COMPLEX64) return 8;
  return dtype == TFX_BOOL || dtype == TFX_UINT8 ? 1 : 4;
}

static inline size_t operand_bytes(const Operand* operand) {
  return operand->size * dtype_bytes(operand->dtype);
}

static inline bool is_kind(const Operand* operand, TfxDtype dtype, int32_t rank) {
  return operand->dtype == dtype && operand->rank == rank;
}

static inline size_t channels_of(const Operand* operand) {
  return operand->dims[operand->rank - 1];
}

/* Whether an operand has one value for each channel of whatever it broadcasts to. */
static inline bool is_per_channel(const Operand* operand, size_t channels) {
  return operand->size == channels && (channels == 1 || channels_of(operand) == channels);
}

static inline Buffer buffer_plus(Buffer buffer, size_t bytes) {
  return (Buffer){buffer.slot, buffer.offset + bytes};
}

/* Whether a node is a tile that repeats only axes of length one. */
bool is_broadcast(const Node* node);

bool same_shape(const Operand* a, const Operand* b);

/* The product of dimensions [begin, end). */
size_t dims_product(const Operand* operand, int32_t begin, int32_t end);
