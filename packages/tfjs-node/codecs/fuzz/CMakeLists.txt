add_executable(fuzz fuzz.c)
target_link_libraries(fuzz PRIVATE layer)
set_target_properties(fuzz PROPERTIES SUFFIX .cjs)
target_link_options(fuzz PRIVATE -fsanitize=address -O0 --profiling-funcs -sNODERAWFS -sEXIT_RUNTIME)
