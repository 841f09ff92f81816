/* The GEMM of full panels, four terms a turn. It makes the same sums as XNNPACK's microkernels,
 * which take the remainders. V8 folds no load into an FMA, so 12 FMAs take at least 20
 * instructions, and the loop reaches about 90% of the FMA limit in cache. */
#pragma once

#include "kernels/gemm/gemm.h"

enum { UNROLLED_TERMS = 4 };

DirectLoop multiply_unrolled;
IndirectLoop multiply_indirect_unrolled;

/* All are off for another microkernel. */
UnrolledOptions choose_unrolled_options(StepBuilder* step, const Gemm* gemm,
                                        const EpiloguePlan* epilogue);
