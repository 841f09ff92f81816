#pragma once

#include "ir/fused.h"
#include "kernels/kernels.h"

/* Rough cycles for one query. Attention takes at most LONGEST_RANGE_CYCLES for one, because a read
 * cannot pause within it. */
uint64_t attention_query_cycles(const Node* scores, const Node* mix);

/* In elements. */
size_t matrix_offset(const MatrixStack* stack, size_t matrix);

bool strided_matmul_applies(const StridedMatmulNode* product);
