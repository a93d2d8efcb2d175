# cmake -DPACKAGE=<folder> -DOUTPUT=<file> -P embed_python.cmake
# Writes the definition of python_modules(), from fuzz/target/pipe_sources.h.
file(GLOB files RELATIVE "${PACKAGE}" "${PACKAGE}/*.py")
set(entries "")
foreach(file IN LISTS files)
  file(READ "${PACKAGE}/${file}" source)
  cmake_path(GET file STEM module)
  string(APPEND entries "      {\"jacfuzz.${module}\", R\"python(${source})python\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"target/pipe_sources.h\"

std::span<const jacfuzz::PythonModule> jacfuzz::python_modules() {
  using namespace std::string_view_literals;
  static constexpr PythonModule modules[] = {
${entries}  };
  return modules;
}
")
