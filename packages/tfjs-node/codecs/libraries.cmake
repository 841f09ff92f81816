# The four libraries, unchanged. Their own build files would probe the compiler for a minute, and
# know of no SIMD for WebAssembly.
function(add_codec_library name folder)
  list(TRANSFORM ARGN REPLACE ".+" "${folder}/\\0.c" OUTPUT_VARIABLE sources)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} SYSTEM PUBLIC ${folder} ${PROJECT_BINARY_DIR})
  target_compile_options(${name} PRIVATE -w)
endfunction()

add_codec_library(z ${TFX_SOURCES_DIR}/zlib adler32 crc32 deflate inffast inflate inftrees trees zutil)
# The CRC takes 8 bytes at a time.
target_compile_definitions(z PRIVATE Z_TESTW=8)

add_codec_library(gif ${TFX_SOURCES_DIR}/giflib dgif_lib gif_err gifalloc openbsd-reallocarray)

set(png ${TFX_SOURCES_DIR}/libpng1.6)
configure_file(${png}/scripts/pnglibconf.h.prebuilt pnglibconf.h COPYONLY)
add_codec_library(png ${png} png pngerror pngget pngmem pngread pngrio pngrtran pngrutil pngset
                  pngtrans pngwio pngwrite pngwtran pngwutil
                  intel/intel_init intel/filter_sse2_intrinsics)
target_link_libraries(png PUBLIC z)
# Emscripten translates the SSE intrinsics of libpng's row filters.
target_compile_options(png PRIVATE -msse4.1 -DPNG_INTEL_SSE)

set(jpeg ${TFX_SOURCES_DIR}/libjpeg-turbo)
function(configure_jpeg)
  set(JPEG_LIB_VERSION 62)
  set(VERSION 2.1.5)
  set(LIBJPEG_TURBO_VERSION_NUMBER 2001005)
  set(BITS_IN_JSAMPLE 8)
  set(SIZE_T 4)
  set(INLINE "inline __attribute__((always_inline))")
  foreach(feature D_ARITH_CODING_SUPPORTED WITH_SIMD HAVE_BUILTIN_CTZL HAVE_VLD1_S16_X3
                  HAVE_VLD1_U16_X2 HAVE_VLD1Q_U8_X4)
    set(${feature} 1)
  endforeach()
  foreach(header jconfig.h jconfigint.h jversion.h simd/arm/neon-compat.h)
    get_filename_component(name ${header} NAME)
    configure_file(${jpeg}/${header}.in ${name})
  endforeach()
endfunction()
configure_jpeg()

set(neon jdcolor jdmerge jdsample jidctfst jidctint jidctred)
list(TRANSFORM neon REPLACE ".+" "simd/arm/\\0-neon")
add_codec_library(jpeg ${jpeg} jaricom jcapimin jcapistd jccoefct jccolor jcdctmgr jchuff jcinit
                  jcmainct jcmarker jcmaster jcomapi jcparam jcphuff jcprepct jcsample jdapimin
                  jdapistd jdarith jdcoefct jdcolor jddctmgr jdhuff jdinput jdmainct jdmarker jdmaster
                  jdmerge jdphuff jdpostct jdsample jerror jfdctflt jfdctfst jfdctint jidctflt
                  jidctfst jidctint jidctred jmemmgr jmemnobs jquant1 jquant2 jutils
                  jsimd_none simd/arm/aarch64/jsimd ${neon})
target_compile_definitions(jpeg PRIVATE NO_GETENV NO_PUTENV NEON_INTRINSICS)
target_compile_options(jpeg PRIVATE -mfpu=neon)

# WebAssembly has 64-bit integers and 32-bit addresses, as x32 has. The Huffman coders then buffer
# 64 bits.
set_source_files_properties(${jpeg}/jchuff.c ${jpeg}/jdhuff.c ${jpeg}/jdphuff.c
                            PROPERTIES COMPILE_DEFINITIONS __x86_64__)

# Emscripten translates Neon intrinsics too, which makes decoding 1.5 times as fast. The encoder's
# Neon code holds Arm assembly, so its routines come from jsimd_none.c. That file and the Neon
# dispatcher both define every routine, so each is renamed in the file that it should not come from.
set(from_neon "ycc_rgb|h2v[12]_(fancy_|merged_)?upsample|idct_(ifast|islow|2x2|4x4)")
file(STRINGS ${jpeg}/jsimd_none.c routines REGEX "^jsimd_")
list(TRANSFORM routines REPLACE "\\(.*" "")
foreach(routine ${routines})
  set(file simd/arm/aarch64/jsimd.c)
  if(routine MATCHES "^jsimd_(can_)?(${from_neon})(_convert)?$")
    set(file jsimd_none.c)
  endif()
  set_property(SOURCE ${jpeg}/${file} APPEND PROPERTY COMPILE_DEFINITIONS ${routine}=no_${routine})
endforeach()
# ASan would keep the dispatcher's tables of the routines that are not built.
set_source_files_properties(${jpeg}/simd/arm/aarch64/jsimd.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
