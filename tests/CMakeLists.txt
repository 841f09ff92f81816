# The C tests, over the sources that ship. The built package supplies the records that they replay.
file(GLOB test_sources CONFIGURE_DEPENDS *.c)
add_executable(c_tests ${test_sources} ${PROJECT_SOURCE_DIR}/src/base/pool.c)
set_target_properties(c_tests PROPERTIES SUFFIX .cjs)
target_compile_options(c_tests PRIVATE ${warnings})
target_link_libraries(c_tests PRIVATE runtime)
target_link_options(c_tests PRIVATE ${sanitizers} -O0 --profiling-funcs -sNODERAWFS -sEXIT_RUNTIME
                    -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -Wno-version-check)

# See guarded_heap.h.
target_compile_definitions(runtime PRIVATE malloc=guarded_malloc free=guarded_free)

# Runs SUITES on what the built package sends for the JavaScript tests in SOURCES, or with none, for
# a sample call of every kernel.
function(add_suites name)
  cmake_parse_arguments(ARG "" "" "SOURCES;SUITES" ${ARGN})
  set(traces ${CMAKE_CURRENT_BINARY_DIR}/${name}.bin)
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/js
           COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} support/write-traces.js ${traces} ${ARG_SOURCES})
  set_tests_properties(${name} PROPERTIES FIXTURES_SETUP ${name})
  foreach(suite ${ARG_SUITES})
    add_test(NAME ${suite} COMMAND c_tests ${traces} ${suite})
    set_tests_properties(${suite} PROPERTIES FIXTURES_REQUIRED ${name} TIMEOUT 900)
  endforeach()
endfunction()

# Repeats a suite from each of the given machines on (see machines.h). A suite moves to the next
# machine with each case, so this gives every case other thread counts and tiles.
function(add_matrix name suite)
  foreach(machine ${ARGN})
    add_test(NAME ${suite}_from_${machine}
             COMMAND c_tests ${CMAKE_CURRENT_BINARY_DIR}/${name}.bin ${suite} ${machine})
    set_tests_properties(${suite}_from_${machine}
                         PROPERTIES FIXTURES_REQUIRED ${name} TIMEOUT 900 LABELS matrix)
  endforeach()
endfunction()

add_suites(sample_traces
           SUITES conv depthwise layers matmul large_matmul int8 quantized pools argmax_pool
                  space_batch mirror_pad append jobs fuzz allocations)
add_suites(program_traces SUITES replay
           SOURCES planner/rules.test.js planner/bands.test.js planner/random-programs.test.js
                   planner/broadcasts.test.js planner/norms.test.js planner/attention.test.js
                   kernels/conv.test.js kernels/matmul.test.js kernels/pruned.test.js
                   kernels/bytes.test.js)
add_suites(repeated_traces SUITES head_start SOURCES runtime/head-start.test.js)

add_matrix(sample_traces allocations 19)
add_matrix(sample_traces fuzz 9)
add_matrix(program_traces replay 11)
