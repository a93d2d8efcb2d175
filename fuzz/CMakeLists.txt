find_package(nlohmann_json 3.11 REQUIRED)
# It has only headers, so the installed package does not need it. The same goes for CLI11.
set(json $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# Cases, and the interface of a target.
jacfuzz_layer(jacfuzz_case support case)
target_include_directories(jacfuzz_case PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(jacfuzz_case PUBLIC jacfuzz_engine PRIVATE ${json} $<BUILD_INTERFACE:Eigen3::Eigen>)
target_include_directories(jacfuzz_case SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})

# The oracle's layers, from the lowest. tests/cli/test_layers.py holds each to those before it.
set(below jacfuzz_case)
foreach(folder oracle/decide oracle/probe oracle/measure oracle/properties oracle blame)
  string(MAKE_C_IDENTIFIER jacfuzz_${folder} layer)
  jacfuzz_layer(${layer} ${folder})
  target_link_libraries(${layer} PUBLIC ${below})
  list(APPEND JACFUZZ_LAYERS ${below})
  set(below ${layer})
endforeach()
set(JACFUZZ_LAYERS ${JACFUZZ_LAYERS} ${below} PARENT_SCOPE)

# Everything else that runs in a plain loop, without libFuzzer.
jacfuzz_layer(jacfuzz_core
  process target target/engine target/pipe search generate generate/domains minimise report
  faults jobs)
# Each file in generate/domains is a kind of argument, and needs no mention elsewhere.
file(GLOB domains CONFIGURE_DEPENDS generate/domains/*.cpp)
list(TRANSFORM domains REPLACE ".*/(.*)\\.cpp" "X(\\1)")
list(JOIN domains " " domains)
file(CONFIGURE OUTPUT domain_list.h CONTENT "#define JACFUZZ_DOMAINS(X) ${domains}\n")
target_include_directories(jacfuzz_core SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(jacfuzz_core PRIVATE JACFUZZ_VERSION="${PROJECT_VERSION}")
target_link_libraries(jacfuzz_core PUBLIC jacfuzz_blame jacfuzz_ops PRIVATE ${json} $<BUILD_INTERFACE:Eigen3::Eigen>)
include(report/page/embed.cmake)
jacfuzz_embed_page(jacfuzz_core)

# The program carries the Python package's source and the tables of functions, and hands them to
# each worker.
set(embed "${PROJECT_SOURCE_DIR}/cmake/embed_python.cmake")
file(GLOB_RECURSE modules CONFIGURE_DEPENDS
  "${PROJECT_SOURCE_DIR}/python/jacfuzz/*.py" "${PROJECT_SOURCE_DIR}/functions/*.txt")
add_custom_command(OUTPUT python_modules.cpp DEPENDS ${modules} "${embed}" VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${modules}" -DOUTPUT=python_modules.cpp -P "${embed}")
target_sources(jacfuzz_core PRIVATE python_modules.cpp)

# The oracle's calibration, for the tests and scripts/bench-oracle.
if(JACFUZZ_BUILD_TESTS)
  jacfuzz_layer(jacfuzz_calibration calibrate)
  target_link_libraries(jacfuzz_calibration PUBLIC jacfuzz_core)
  add_executable(jacfuzz_calibrate calibrate/main/main.cpp)
  target_link_libraries(jacfuzz_calibrate PRIVATE jacfuzz_calibration ${json})
endif()

if(NOT JACFUZZ_BUILD_CLI)
  return()
endif()

# The command line, with campaigns under libFuzzer.
find_package(CLI11 2.1 REQUIRED)
jacfuzz_find_libfuzzer()
jacfuzz_layer(jacfuzz_cli campaign cli)
target_compile_definitions(jacfuzz_cli PRIVATE JACFUZZ_VERSION="${PROJECT_VERSION}")
target_link_libraries(jacfuzz_cli
  PUBLIC jacfuzz_core
  PRIVATE ${json} $<BUILD_INTERFACE:CLI11::CLI11> ${LIBFUZZER_LIBRARY} pthread ${CMAKE_DL_LIBS})
# Parsing flags takes no time, and optimising CLI11 takes long.
set_source_files_properties(cli/cli.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(jacfuzz cli/main/main.cpp)
target_link_libraries(jacfuzz PRIVATE jacfuzz_cli)
set_target_properties(jacfuzz PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} EXPORT_NAME program)
add_executable(jacfuzz::program ALIAS jacfuzz)

# What the Python package loads. It lies beside the program, and exports only its C interface.
add_library(jacfuzz_jobs MODULE jobs/library/library.cpp)
target_link_libraries(jacfuzz_jobs PRIVATE jacfuzz_core ${json})
target_link_options(jacfuzz_jobs PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
set_target_properties(jacfuzz_jobs PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(jacfuzz jacfuzz_jobs)

if(SKBUILD)
  install(TARGETS jacfuzz jacfuzz_jobs DESTINATION jacfuzz/bin COMPONENT wheel)
  if(JACFUZZ_LICENSES)
    install(DIRECTORY ${JACFUZZ_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT wheel)
  endif()
endif()
