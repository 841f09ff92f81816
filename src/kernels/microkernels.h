/* XNNPACK's declarations, kept apart from our own round_up. */
#pragma once

#define round_up xnn_round_up
#include <xnnpack/avgpool.h>
#include <xnnpack/gemm.h>
#include <xnnpack/igemm.h>
#include <xnnpack/microfnptr.h>
#undef round_up
