#pragma once

#include "trace.h"

/* Each runs `cases` seeds, from `first_seed` on. */
typedef struct {
  const Traces* traces;
  uint32_t first_seed;
  uint32_t cases;
} SuiteOptions;

typedef void Suite(const SuiteOptions* options);

Suite sweep_conv, sweep_depthwise, sweep_layers, sweep_matmul, sweep_large_matmul, sweep_int8;
Suite sweep_quantized, sweep_pools, sweep_argmax_pool, sweep_space_batch, sweep_mirror_pad;
Suite sweep_append, sweep_jobs, replay_traces, fuzz_records, fail_allocations;
