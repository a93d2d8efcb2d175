# Linked statically where possible, so that the program runs where MPFR is not installed.
find_library(MPFR_LIBRARY NAMES libmpfr.a mpfr REQUIRED)
find_library(GMP_LIBRARY NAMES libgmp.a gmp REQUIRED)
find_path(MPFR_INCLUDE_DIR mpfr.h REQUIRED)

jacfuzz_layer(jacfuzz_engine src)
target_include_directories(jacfuzz_engine
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE ${MPFR_INCLUDE_DIR})
target_link_libraries(jacfuzz_engine PRIVATE ${MPFR_LIBRARY} ${GMP_LIBRARY})
