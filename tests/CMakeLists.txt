find_package(GTest REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_executable(jacfuzz_tests)
jacfuzz_add_folders(jacfuzz_tests cpp)
# The tests spend their time in the libraries; optimising them only slows the build.
target_compile_options(jacfuzz_tests PRIVATE -O0)
target_compile_definitions(jacfuzz_tests PRIVATE JACFUZZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(jacfuzz_tests PRIVATE
  jacfuzz_calibration jacfuzz_library nlohmann_json::nlohmann_json GTest::gtest_main)
add_test(NAME jacfuzz_tests COMMAND jacfuzz_tests)

if(JACFUZZ_BUILD_CLI)
  add_executable(jacfuzz_unruly cli/unruly.cpp)
  target_link_libraries(jacfuzz_unruly PRIVATE jacfuzz_cli)
endif()
