include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(libraries jacfuzz_engine jacfuzz_ops ${JACFUZZ_LAYERS} jacfuzz_core jacfuzz_library)
set(programs "")
if(JACFUZZ_BUILD_CLI)
  list(APPEND libraries jacfuzz_cli jacfuzz_extend)
  set(programs jacfuzz)
endif()
# All that `cmake --install` needs.
add_custom_target(jacfuzz_package)
add_dependencies(jacfuzz_package ${libraries} ${programs})

install(TARGETS ${libraries} ${programs} EXPORT jacfuzz
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(JACFUZZ_BUILD_CLI)
  install(TARGETS jacfuzz_jobs DESTINATION ${CMAKE_INSTALL_BINDIR})
endif()
install(DIRECTORY library/include/ engine/include/ ops/include/
        TYPE INCLUDE PATTERN evaluate.h EXCLUDE PATTERN catalogue.h EXCLUDE)
install(FILES NOTICE.md TYPE DOC)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/jacfuzz)
install(EXPORT jacfuzz NAMESPACE jacfuzz:: FILE jacfuzz-targets.cmake DESTINATION ${package})
write_basic_package_version_file(jacfuzz-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/jacfuzz-config.cmake cmake/eigen.cmake
              ${PROJECT_BINARY_DIR}/jacfuzz-config-version.cmake
        DESTINATION ${package})
