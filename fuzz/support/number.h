// Reads a double whatever the locale. libc++ has std::from_chars for it only from release 20.
#pragma once

#include <cstddef>
#include <string_view>

namespace jacfuzz {

// Reads the decimal number that `text` starts with, and returns its length. Returns 0, and leaves
// `value` alone, if there is none or a double cannot hold it.
std::size_t read_number(std::string_view text, double& value);

}  // namespace jacfuzz
