/* Which of XNNPACK's GEMM microkernels this binary uses. cmake/xnnpack.cmake builds them. */
#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/xnnpack_params.h"
#include "kernels/microkernels.h"

typedef struct XnnpackKernels {
  xnn_f32_gemm_minmax_ukernel_fn direct;
  xnn_f32_igemm_minmax_ukernel_fn indirect;
} XnnpackKernels;

DirectLoop multiply_by_xnnpack;
IndirectLoop multiply_indirect_by_xnnpack;

/* Both compute some columns whose weights fit the cache together, the first from `row` on. */
void xnnpack_block(const Gemm* gemm, const ChannelOps* ops, Tile block, size_t row, GemmRows rows);
void xnnpack_indirect_block(const Gemm* gemm, const ChannelOps* ops, Tile block, IndirectRows rows);

#define XNNPACK_KERNELS(name) \
  { xnn_f32_gemm_minmax_ukernel_##name, xnn_f32_igemm_minmax_ukernel_##name }

/* The rows of a small tile, and then those of a large one. */
enum { SMALL_MR = 4 };
#ifdef __wasm_relaxed_simd__
/* Twelve sums, two weights and an input fill V8's fifteen vector registers. */
enum { MR = 6 };
#define EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6)
#define XNNPACK_SMALL XNNPACK_KERNELS(4x8__wasmrelaxedsimd_fma_loadsplat)
#define XNNPACK_LARGE XNNPACK_KERNELS(6x8__wasmrelaxedsimd_fma_loadsplat)
#define XNNPACK_SPLAT XNNPACK_KERNELS(6x8__wasmrelaxedsimd_fma_splat)
#else
/* Each product needs a register too, so more rows would spill. */
enum { MR = 4 };
#define EACH_HEIGHT(X) X(1) X(2) X(3) X(4)
#define XNNPACK_SMALL XNNPACK_KERNELS(4x8__wasmsimd_x86_loadsplat)
#define XNNPACK_LARGE XNNPACK_SMALL
#define XNNPACK_SPLAT XNNPACK_KERNELS(4x8__wasmsimd_x86_splat)
#endif
