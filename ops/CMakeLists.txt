
jacfuzz_layer(jacfuzz_ops src)
target_include_directories(jacfuzz_ops PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(jacfuzz_ops PUBLIC jacfuzz_engine PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
jacfuzz_add_coverage(jacfuzz_ops)
