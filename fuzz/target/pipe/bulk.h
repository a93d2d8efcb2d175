// Many numbers cross to another process faster in a file in memory than as text.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace jacfuzz {

inline constexpr std::size_t fewest_numbers_in_a_file = 4096;

// A path from which another process can read them, until a few more have been shared.
std::string share_numbers(std::span<const double> numbers);
// Throws BadInput if the file cannot be read.
std::vector<double> read_shared_numbers(const std::string& path);

}  // namespace jacfuzz
