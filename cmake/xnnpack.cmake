# The XNNPACK microkernels in use. The runtime tiles, packs and threads around them itself, so that
# it can fuse work into each tile; docs/architecture.md gives the reasons.
set(xnnpack ${TFX_SOURCES_DIR}/xnnpack)

if(TFX_RELAXED)
  set(isa wasmrelaxedsimd-fma)
  set(gemms 4x8-minmax-${isa}-loadsplat 6x8-minmax-${isa}-loadsplat 6x8-minmax-${isa}-splat)
else()
  set(isa wasmsimd-x86)
  set(gemms 4x8-minmax-${isa}-loadsplat 4x8-minmax-${isa}-splat)
endif()

foreach(gemm ${gemms})
  set(pair ${xnnpack}/src/f32-gemm/gen/f32-gemm-${gemm}.c
           ${xnnpack}/src/f32-igemm/gen/f32-igemm-${gemm}.c)
  string(REGEX REPLACE "^(.)x8.*" "ROWS=\\1" shape ${gemm})
  set_source_files_properties(
    ${pair} PROPERTIES COMPILE_DEFINITIONS ${shape} INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src
                       COMPILE_OPTIONS "--include=${CMAKE_CURRENT_LIST_DIR}/xnnpack_epilogue.h")
  list(APPEND gemm_sources ${pair})
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/xnnpack_pooling.cmake)

add_library(xnnpack STATIC ${gemm_sources} ${pooling_sources})
target_include_directories(xnnpack SYSTEM PUBLIC ${xnnpack}/include ${xnnpack}/src
                           ${TFX_SOURCES_DIR}/pthreadpool/include ${TFX_SOURCES_DIR}/fxdiv/include)
target_compile_definitions(xnnpack PUBLIC XNN_LOG_LEVEL=0 XNN_ENABLE_CPUINFO=0
                           PTHREADPOOL_NO_DEPRECATED_API=1)
target_compile_options(xnnpack PUBLIC --include=math.h)
