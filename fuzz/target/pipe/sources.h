// The Python package's source and the tables in functions/, which the build embeds. A worker gets
// them through the pipe, so its interpreter needs only NumPy and the framework.
#pragma once

#include <span>
#include <string_view>

namespace jacfuzz {

struct PythonModule {
  std::string_view name;  // Such as "jacfuzz.worker.main", or "torch" for a table.
  std::string_view source;
};

std::span<const PythonModule> python_modules();

}  // namespace jacfuzz
