cmake_minimum_required(VERSION 3.25)

# pip would take the compiler that built Python, but only clang gives libFuzzer code coverage.
if(SKBUILD AND NOT JACFUZZ_USER_NAMED_CXX AND NOT DEFINED CMAKE_CXX_COMPILER)
  find_program(JACFUZZ_CLANG clang++-19)
  if(JACFUZZ_CLANG)
    set(CMAKE_CXX_COMPILER "${JACFUZZ_CLANG}")
  endif()
endif()

project(jacfuzz VERSION 0.1.0 LANGUAGES CXX)

option(JACFUZZ_BUILD_CLI "Build the command line, which needs libFuzzer and CLI11" ON)
option(JACFUZZ_INSTALL "Let cmake --install install the libraries and the program" ${PROJECT_IS_TOP_LEVEL})
option(JACFUZZ_BUILD_TESTS "Build the C++ tests" ${PROJECT_IS_TOP_LEVEL})
option(JACFUZZ_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(JACFUZZ_UNITY "Compile several files at once: a faster first build, slower later ones" ON)
option(JACFUZZ_COVERAGE "With clang, let the code coverage of the ops guide libFuzzer" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

include(cmake/eigen.cmake)
include(cmake/layer.cmake)
include(cmake/libfuzzer.cmake)

add_subdirectory(engine)
add_subdirectory(ops)
add_subdirectory(fuzz)
add_subdirectory(library)

if(PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  add_subdirectory(fuzz/harness EXCLUDE_FROM_ALL)
endif()
if(JACFUZZ_INSTALL AND NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(JACFUZZ_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
