# Code coverage for libFuzzer, in its cheapest form: one counter for each edge of the ops.
function(jacfuzz_add_coverage target)
  if(JACFUZZ_COVERAGE AND CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    target_compile_options(${target} PRIVATE -fsanitize-coverage=inline-8bit-counters)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/ops/coverage/no_fuzzer.cpp)
  endif()
endfunction()

# Sets LIBFUZZER_LIBRARY: the compiler's own if it has one, or else the newest that LLVM installed.
function(jacfuzz_find_libfuzzer)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-resource-dir
                  OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  file(GLOB installed /usr/lib/llvm-*/lib/clang/*/lib/linux /usr/lib*/clang/*/lib/*)
  list(SORT installed COMPARE NATURAL ORDER DESCENDING)
  if(resources)
    file(GLOB own ${resources}/lib/linux ${resources}/lib/${CMAKE_SYSTEM_PROCESSOR}-*)
  endif()
  find_library(LIBFUZZER_LIBRARY
    NAMES clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR} clang_rt.fuzzer_no_main NAMES_PER_DIR
    HINTS ${own} ${installed})
  if(NOT LIBFUZZER_LIBRARY)
    jacfuzz_stop_for_lack_of(libFuzzer)
  endif()
endfunction()
