// Numbers in bulk, as base64 of little-endian doubles.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace jacfuzz {

std::string encode_numbers(std::span<const double> numbers);
// Empty unless the text is that.
std::optional<std::vector<double>> decode_numbers(std::string_view text);

}  // namespace jacfuzz
