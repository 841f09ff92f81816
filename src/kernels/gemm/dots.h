/* The GEMM of narrow panels, which makes a dot product for each output. A vector holds four terms,
 * so a run of a left-hand row must be whole vectors. */
#pragma once

#include "kernels/gemm/gemm.h"

enum { DOTS_MR = LANES };

DirectLoop multiply_by_dots;
IndirectLoop multiply_indirect_by_dots;
