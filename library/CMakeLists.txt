find_package(nlohmann_json 3.11 REQUIRED)
set(headers $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# Checks a user's own function, without libFuzzer.
jacfuzz_layer(jacfuzz_library src ../fuzz/target/native)
add_library(jacfuzz::jacfuzz ALIAS jacfuzz_library)
set_target_properties(jacfuzz_library PROPERTIES EXPORT_NAME jacfuzz)
target_include_directories(jacfuzz_library PUBLIC ${headers})
target_link_libraries(jacfuzz_library
  PUBLIC jacfuzz_engine Eigen3::Eigen
  PRIVATE jacfuzz_core $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# The command line, for a user's own ops.
if(JACFUZZ_BUILD_CLI)
  jacfuzz_layer(jacfuzz_extend extend)
  add_library(jacfuzz::extend ALIAS jacfuzz_extend)
  set_target_properties(jacfuzz_extend PROPERTIES EXPORT_NAME extend)
  target_compile_features(jacfuzz_extend INTERFACE cxx_std_20)
  target_include_directories(jacfuzz_extend PUBLIC ${headers})
  target_link_libraries(jacfuzz_extend
    PUBLIC jacfuzz_ops
    PRIVATE jacfuzz_cli $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
endif()
