/* Reads the op records that backend.h describes. */
#pragma once

#include "ir/node.h"

enum { RECORD_OP, RECORD_INPUTS, RECORD_OUTPUTS, RECORD_HEADER_WORDS };

/* The upper half of the first word is a label, which only a timed plan shows. */
enum { LABEL_SHIFT = 16 };

static inline uint32_t record_op(const int32_t* words) {
  return words[RECORD_OP] & ((1 << LABEL_SHIFT) - 1);
}
enum { OPERAND_ID, OPERAND_DTYPE, OPERAND_RANK, OPERAND_HEADER_WORDS };

/* Checks the header, after which record_operand_count holds. */
Status record_check_header(const int32_t* words, size_t count);

static inline size_t record_operand_count(const int32_t* words) {
  return (size_t)words[RECORD_INPUTS] + words[RECORD_OUTPUTS];
}

/* Of an operand that has been checked. */
static inline size_t operand_words(const int32_t* operand) {
  return OPERAND_HEADER_WORDS + operand[OPERAND_RANK];
}

/* Fills a node that points into `words`. Each operand's slot is the record's id word. */
Status record_decode(const int32_t* words, size_t count, Operand* operands, Node* node);

/* Where a decoded operand's id word is. */
static inline size_t record_id_index(const int32_t* words, const Operand* operand) {
  return operand->dims - OPERAND_HEADER_WORDS + OPERAND_ID - words;
}
