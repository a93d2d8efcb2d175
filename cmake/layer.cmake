# Fused multiply-adds would make verdicts depend on the processor.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
if(JACFUZZ_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -gline-tables-only
                      -fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/sanitizer-ignorelist.txt)
  add_link_options(-fsanitize=address,undefined)
endif()

# Adds every source file of the given folders. Headers take most of the time to compile, so with
# JACFUZZ_UNITY a folder's files are compiled a dozen at a time, and must not repeat a private name.
function(jacfuzz_add_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${JACFUZZ_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    target_sources(${target} PRIVATE ${sources})
    set(position 0)
    foreach(source IN LISTS sources)
      math(EXPR group "${position} / 12")
      math(EXPR position "${position} + 1")
      string(MAKE_C_IDENTIFIER "${folder}${group}" group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
endfunction()

# A static library of the given folders.
function(jacfuzz_layer name)
  add_library(${name} STATIC)
  jacfuzz_add_folders(${name} ${ARGN})
  target_compile_features(${name} PRIVATE cxx_std_20 INTERFACE cxx_std_17)
  # A user's program may have another Eigen, whose inline functions must not replace ours.
  target_compile_definitions(${name} PRIVATE Eigen=JacfuzzEigen)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  if(JACFUZZ_SANITIZE)
    target_link_options(${name} INTERFACE -fsanitize=address,undefined)
  endif()
endfunction()
