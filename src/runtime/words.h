/* For the few words that each op brings. An engine leaves wasm for a memcpy or a memset, which
 * costs more than these loops, and the attribute keeps the compiler from making them one. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <wasm_simd128.h>

__attribute__((no_builtin)) static inline void copy_words(int32_t* to, const int32_t* from,
                                                          size_t count) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) wasm_v128_store(to + i, wasm_v128_load(from + i));
  for (; i < count; i++) to[i] = from[i];
}

/* For a struct of 16 bytes or more. */
__attribute__((no_builtin)) static inline void clear_struct(void* block, size_t bytes) {
  const v128_t zeros = wasm_i32x4_const_splat(0);
  for (size_t at = 0; at + sizeof zeros < bytes; at += sizeof zeros)
    wasm_v128_store((char*)block + at, zeros);
  wasm_v128_store((char*)block + bytes - sizeof zeros, zeros);
}
