# The XNNPACK microkernels in use. The runtime tiles, packs and threads around them itself, so that
# it can fuse work into each tile; docs/architecture.md gives the reasons.
set(xnnpack ${TFX_SOURCES_DIR}/xnnpack)

if(TFX_RELAXED)
  set(products 4x8-minmax-wasmrelaxedsimd-fma-loadsplat 4x2c4-minmax-wasmrelaxedsimd-fma)
  set(product_sources
      ${xnnpack}/src/f32-igemm/gen/f32-igemm-6x8-minmax-wasmrelaxedsimd-fma-loadsplat.c)
else()
  set(products 4x8-minmax-wasmsimd-x86-loadsplat 4x2c4-minmax-wasmsimd-x86)
endif()
foreach(product ${products})
  list(APPEND product_sources ${xnnpack}/src/f32-gemm/gen/f32-gemm-${product}.c
                              ${xnnpack}/src/f32-igemm/gen/f32-igemm-${product}.c)
endforeach()
set_source_files_properties(${product_sources} PROPERTIES COMPILE_OPTIONS
                            "--include=${CMAKE_CURRENT_LIST_DIR}/xnnpack_keep_nan.h")

set(pooling_sources ${xnnpack}/src/f32-avgpool/f32-avgpool-9p8x-minmax-wasmsimd-x86-c4.c)
set_source_files_properties(${pooling_sources} PROPERTIES COMPILE_OPTIONS
                            "--include=${CMAKE_CURRENT_LIST_DIR}/xnnpack_keep_nan.h")

add_library(xnnpack STATIC ${product_sources} ${pooling_sources})
target_include_directories(xnnpack SYSTEM PUBLIC ${xnnpack}/include ${xnnpack}/src
                           ${TFX_SOURCES_DIR}/pthreadpool/include ${TFX_SOURCES_DIR}/fxdiv/include)
target_compile_definitions(xnnpack PUBLIC XNN_LOG_LEVEL=0 XNN_ENABLE_CPUINFO=0
                           PTHREADPOOL_NO_DEPRECATED_API=1)
target_compile_options(xnnpack PUBLIC --include=math.h)
