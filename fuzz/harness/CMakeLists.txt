# Plain libFuzzer programs: fuzz_programs, and fuzz_FAMILY for each family of ops.
find_package(nlohmann_json 3.11 REQUIRED)
set(JACFUZZ_FUZZING_ENGINE -fsanitize=fuzzer CACHE STRING "The link flags that bring in a main")
separate_arguments(engine UNIX_COMMAND "${JACFUZZ_FUZZING_ENGINE}")

# The families are read from the ops' sources, so that a new one gets its harness unasked.
set(scopes programs)
get_target_property(sources jacfuzz_ops SOURCES)
foreach(source IN LISTS sources)
  file(READ ${source} text)
  string(REGEX MATCHALL "catalogue\\.add\\([ \n]*\"[a-z0-9_]+" calls "${text}")
  list(TRANSFORM calls REPLACE ".*\"" "")
  list(APPEND scopes ${calls})
endforeach()
list(REMOVE_DUPLICATES scopes)

add_library(jacfuzz_harness OBJECT harness.cpp)
target_link_libraries(jacfuzz_harness PUBLIC jacfuzz_core PRIVATE nlohmann_json::nlohmann_json)
add_custom_target(harnesses)
foreach(scope IN LISTS scopes)
  file(CONFIGURE OUTPUT ${scope}.cpp CONTENT "const char* jacfuzz_harness_scope = \"${scope}\";\n")
  add_executable(fuzz_${scope} ${CMAKE_CURRENT_BINARY_DIR}/${scope}.cpp)
  target_link_libraries(fuzz_${scope} PRIVATE jacfuzz_harness ${engine})
  set_target_properties(fuzz_${scope} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/harnesses)
  add_dependencies(harnesses fuzz_${scope})
endforeach()
