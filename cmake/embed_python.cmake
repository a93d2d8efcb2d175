# cmake -DFILES=<list> -DOUTPUT=<file> -P embed_python.cmake
# Writes the definition of python_modules(), from fuzz/target/pipe/sources.h.
set(entries "")
foreach(file IN LISTS FILES)
  file(READ "${file}" source)
  cmake_path(GET file STEM name)
  if(file MATCHES "^.*/python/(jacfuzz/.*)[.]py$")
    string(REPLACE "/" "." name "${CMAKE_MATCH_1}")
  endif()
  string(APPEND entries "      {\"${name}\", R\"python(${source})python\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"target/pipe/sources.h\"

std::span<const jacfuzz::PythonModule> jacfuzz::python_modules() {
  using namespace std::string_view_literals;
  static constexpr PythonModule modules[] = {
${entries}  };
  return modules;
}
")
