#include "ir/record.h"

Status record_check_header(const int32_t* words, size_t count) {
  WELL_FORMED(count >= RECORD_HEADER_WORDS && record_op(words) < RECORDED_OP_COUNT);
  const OpInfo* op = &ops[record_op(words)];
  const size_t inputs = (uint32_t)words[RECORD_INPUTS];
  WELL_FORMED(inputs >= op->fewest_inputs && inputs <= op->most_inputs);
  WELL_FORMED((size_t)words[RECORD_OUTPUTS] == op->output_count);
  WELL_FORMED(inputs <= count / OPERAND_HEADER_WORDS);
  return TFX_OK;
}

static Status decode_operand(const int32_t* words, size_t count, Operand* operand) {
  WELL_FORMED(count >= OPERAND_HEADER_WORDS && (uint32_t)words[OPERAND_DTYPE] <= TFX_UINT8);
  const int32_t rank = words[OPERAND_RANK];
  REQUIRE((uint32_t)rank <= MAX_RANK, "rank %d is above the limit of %d", rank, MAX_RANK);
  WELL_FORMED((size_t)rank <= count - OPERAND_HEADER_WORDS);
  *operand = (Operand){
      .dims = words + OPERAND_HEADER_WORDS,
      .rank = rank,
      .dtype = (TfxDtype)words[OPERAND_DTYPE],
      .size = 1,
      .buffer = {.slot = words[OPERAND_ID]},
  };
  uint64_t extent = 1;
  for (int32_t axis = 0; axis < rank; axis++) {
    const int32_t dimension = operand->dims[axis];
    WELL_FORMED(dimension >= 0);
    extent *= dimension != 0 ? dimension : 1;
    REQUIRE(extent <= INT32_MAX, "a tensor is too large: the limit is %d elements", INT32_MAX);
    operand->size *= dimension;
  }
  if ((uint64_t)operand->size * dtype_bytes(operand->dtype) <= UINT32_MAX) return TFX_OK;
  return set_error(TFX_OUT_OF_MEMORY,
                   (TfxError){"out of memory: a tensor of %d elements is too large for a 4 GB heap",
                              {(int32_t)operand->size}});
}

Status record_decode(const int32_t* words, size_t count, Operand* operands, Node* node) {
  size_t at = RECORD_HEADER_WORDS;
  for (size_t index = 0; index < record_operand_count(words); index++) {
    TRY(decode_operand(words + at, count - at, &operands[index]));
    WELL_FORMED(operands[index].dtype != TFX_UINT8 || (ops[record_op(words)].traits & TAKES_BYTES));
    at += OPERAND_HEADER_WORDS + operands[index].rank;
  }
  *node = (Node){
      .op = (OpCode)record_op(words),
      .label = (uint32_t)words[RECORD_OP] >> LABEL_SHIFT,
      .input_count = words[RECORD_INPUTS],
      .output_count = words[RECORD_OUTPUTS],
      .param_count = count - at,
      .inputs = operands,
      .outputs = operands + words[RECORD_INPUTS],
      .params = words + at,
  };
  return TFX_OK;
}
