include(${CMAKE_CURRENT_LIST_DIR}/eigen.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/jacfuzz-targets.cmake)
