// The Python package's source, which the build embeds (cmake/embed_python.cmake). A worker gets it
// through the pipe, so its interpreter needs only NumPy and the framework.
#pragma once

#include <span>
#include <string_view>

namespace jacfuzz {

struct PythonModule {
  std::string_view name;  // Such as "jacfuzz._worker".
  std::string_view source;
};

std::span<const PythonModule> python_modules();

}  // namespace jacfuzz
