find_package(nlohmann_json 3.11 REQUIRED)

add_executable(jacfuzz_mutants EXCLUDE_FROM_ALL mutants.cpp)
target_link_libraries(jacfuzz_mutants PRIVATE jacfuzz::jacfuzz nlohmann_json::nlohmann_json)
