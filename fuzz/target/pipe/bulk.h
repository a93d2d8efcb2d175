// Faster ways than text to pass numbers: a file in memory, or a buffer within one process.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace jacfuzz {

inline constexpr std::size_t fewest_numbers_in_a_file = 4096;

// The numbers beside the present requests and their answer, which refer to them by position.
struct FlatNumbers {
  std::vector<double> sent;
  std::span<const double> received;
};

// What an adapter takes, beside base64.
struct Wire {
  bool compact = false;  // See Hello.
  FlatNumbers* flat = nullptr;
};

// A path from which another process can read them, until a few more have been shared.
std::string share_numbers(std::span<const double> numbers);
// Throws BadInput if the file cannot be read.
std::vector<double> read_shared_numbers(const std::string& path);

}  // namespace jacfuzz
