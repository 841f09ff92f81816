#include <string.h>

#include "guarded_heap.h"
#include "suites.h"

static const struct {
  const char* name;
  Suite* run;
  uint32_t cases;
} suites[] = {
    {"conv", sweep_conv, 300},
    {"depthwise", sweep_depthwise, 300},
    {"layers", sweep_layers, 96},
    {"matmul", sweep_matmul, 300},
    {"large_matmul", sweep_large_matmul, 48},
    {"int8", sweep_int8, 200},
    {"quantized", sweep_quantized, 200},
    {"pools", sweep_pools, 300},
    {"argmax_pool", sweep_argmax_pool, 300},
    {"space_batch", sweep_space_batch, 300},
    {"mirror_pad", sweep_mirror_pad, 300},
    {"append", sweep_append, 72},
    {"jobs", sweep_jobs, 240},
    {"replay", replay_traces, 1},
    {"head_start", replay_traces, 1},
    {"fuzz", fuzz_records, 1500},
    {"allocations", fail_allocations, 1},
};

int main(int argc, char** argv) {
  EXPECT(argc > 2, "usage: c_tests TRACES SUITE [FIRST_MACHINE [FIRST_SEED [CASES]]]");
  set_first_machine(argc > 3 ? atoi(argv[3]) : 0);
  size_t index = 0;
  while (index < COUNT(suites) && strcmp(argv[2], suites[index].name) != 0) index++;
  EXPECT(index < COUNT(suites), "there is no suite named %s", argv[2]);
  suites[index].run(&(SuiteOptions){
      .traces = load_traces(argv[1]),
      .first_seed = argc > 4 ? atoi(argv[4]) : 0,
      .cases = argc > 5 ? (uint32_t)atoi(argv[5]) : suites[index].cases,
  });
  tfx_reset();
  EXPECT(heap_counts().live == 0, "%zu blocks leaked", heap_counts().live);
  return EXIT_SUCCESS;
}
