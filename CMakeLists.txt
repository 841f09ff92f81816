cmake_minimum_required(VERSION 3.20)
project(tfjs_backend_xnnpack C)

if(NOT EMSCRIPTEN)
  message(FATAL_ERROR "Build with `npm run build`, which sets up Emscripten and XNNPACK.")
endif()

option(TFX_RELAXED "Use relaxed SIMD (FMA)" OFF)
option(TFX_PROFILE "Keep function names in the binaries" OFF)
option(TFX_TESTS "Build everything under ASan and UBSan, for the C tests" OFF)
set(TFX_SOURCES_DIR "" CACHE PATH "The folder that holds xnnpack, pthreadpool and fxdiv")

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-msimd128 -mbulk-memory -mnontrapping-fptoint -ffp-contract=off
                    $<$<BOOL:${TFX_RELAXED}>:-mrelaxed-simd>)

if(TFX_TESTS)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O1 -UNDEBUG)
endif()

include(cmake/xnnpack.cmake)

set(warnings -Wall -Wextra -Werror)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/base/(pool|threads).c$")
add_library(runtime OBJECT ${sources})
target_include_directories(runtime PUBLIC src)
target_compile_options(runtime PRIVATE ${warnings})
target_link_libraries(runtime PUBLIC xnnpack)

# Most loops say themselves what to unroll and inline, so they are compiled for size. The files
# listed rely on the compiler to inline or vectorise, and take up to 1.5× as long with -Os.
if(NOT TFX_TESTS)
  target_compile_options(runtime PRIVATE -Os)
  # These make plans, which are cached, or have only plain loops that few models reach.
  file(GLOB_RECURSE seldom_run src/planner/*.c src/kernels/indexing/ragged.c
       src/kernels/indexing/sparse.c src/kernels/indexing/unique.c src/kernels/conv/border.c
       src/kernels/conv/conv.c src/kernels/conv/input_gradient.c src/kernels/gemm/microkernels.c
       src/kernels/paths.c src/kernels/step.c src/ir/expression.c src/kernels/conv/huge_filter.c
       src/kernels/pooling/huge_window.c src/kernels/window_cells.c src/kernels/layout/pad.c
       src/kernels/layout/layout.c src/kernels/layout/space_batch.c)
  set_source_files_properties(${seldom_run} PROPERTIES COMPILE_OPTIONS -Oz)
  file(GLOB tuned_by_compiler src/kernels/elementwise/*.c src/kernels/conv/filter_gradient.c
       src/kernels/images/warp.c src/kernels/reductions/scan.c src/kernels/indexing/indexing.c)
  set_source_files_properties(${tuned_by_compiler} PROPERTIES COMPILE_OPTIONS "-O2;-fno-unroll-loops")
endif()

# Standalone: js/loader starts it, with none of Emscripten's JavaScript. Workers run only ranges of
# kernels, which touch no state of the C library. So the binary links the single-threaded library,
# and only the pool is compiled with atomics, which work on a memory that is not shared too.
add_executable(backend EXCLUDE_FROM_ALL src/base/pool.c src/base/threads.c)
target_compile_options(backend PRIVATE ${warnings} -Os -matomics)
target_link_libraries(backend PRIVATE runtime)
set_target_properties(backend PROPERTIES SUFFIX .wasm)
# -O1 keeps Binaryen from reordering the loops of src/kernels/gemm/unrolled.c. The passes named
# move no instruction, and take 3 KB off the gzipped download.
set(passes duplicate-function-elimination,rse,strip-target-features)
target_link_options(backend PRIVATE -O1 --no-entry -sSTANDALONE_WASM -sIMPORTED_MEMORY
                    -sALLOW_MEMORY_GROWTH -sINITIAL_MEMORY=1MB -sMAXIMUM_MEMORY=4GB
                    -sSTACK_SIZE=256KB -Wl,--wrap=emscripten_resize_heap -Wno-version-check
                    -Wl,--shared-memory,--no-check-features -sBINARYEN_EXTRA_PASSES=${passes}
                    $<IF:$<BOOL:${TFX_PROFILE}>,--profiling-funcs,-Wl$<COMMA>--compress-relocations>)

if(TFX_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
