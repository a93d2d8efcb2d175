# Shared libraries, which a user can replace as their licence asks.
find_library(JACFUZZ_MPFR mpfr REQUIRED)
find_library(JACFUZZ_GMP gmp REQUIRED)
find_path(MPFR_INCLUDE_DIR mpfr.h REQUIRED)

jacfuzz_layer(jacfuzz_engine src)
target_include_directories(jacfuzz_engine
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE ${MPFR_INCLUDE_DIR})
target_link_libraries(jacfuzz_engine PRIVATE ${JACFUZZ_MPFR} ${JACFUZZ_GMP})
