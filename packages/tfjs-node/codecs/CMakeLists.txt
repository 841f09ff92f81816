# The image codecs. scripts/lib/codecs.js configures this, and docs/images.md describes it.
cmake_minimum_required(VERSION 3.20)
project(tfjs_node_codecs C)

option(TFX_TESTS "Build the fuzzer under ASan, in place of the module" OFF)
set(TFX_SOURCES_DIR "" CACHE PATH "The folder that holds the four libraries")

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE -O2)

# The libraries report errors by longjmp. This kind needs none of Emscripten's JavaScript.
add_compile_options(-msimd128 -fwasm-exceptions)
add_link_options(-sSUPPORT_LONGJMP=wasm -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=256KB -Wno-version-check)
if(TFX_TESTS)
  add_compile_options(-fsanitize=address -O1)
endif()

include(libraries.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(layer OBJECT ${sources})
target_include_directories(layer PUBLIC .)
# The libraries fix the parameters of their callbacks.
target_compile_options(layer PUBLIC -Wall -Wextra -Werror -Wno-unused-parameter)
target_link_libraries(layer PUBLIC jpeg png gif)

if(TFX_TESTS)
  add_subdirectory(fuzz)
else()
  add_executable(codecs)
  target_link_libraries(codecs PRIVATE layer)
  set_target_properties(codecs PROPERTIES SUFFIX .wasm)
  target_link_options(codecs PRIVATE --no-entry -sSTANDALONE_WASM -sINITIAL_MEMORY=2MB)
endif()
