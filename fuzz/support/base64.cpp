#include "support/base64.h"

#include <array>
#include <bit>
#include <cstdint>

namespace jacfuzz {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr unsigned char no_digit = 64;
constexpr auto digit_values = [] {
  std::array<unsigned char, 256> values{};
  values.fill(no_digit);
  for (unsigned char k = 0; k < no_digit; ++k) values[static_cast<unsigned char>(digits[k])] = k;
  return values;
}();

}  // namespace

std::string encode_numbers(std::span<const double> numbers) {
  std::string text((numbers.size_bytes() + 2) / 3 * 4, '=');
  char* next = text.data();
  unsigned bits = 0;
  unsigned count = 0;
  for (const std::byte byte : std::as_bytes(numbers)) {
    bits = bits << 8U | std::to_integer<unsigned>(byte);
    for (count += 8; count >= 6; count -= 6) *next++ = digits[bits >> (count - 6) & 63U];
  }
  if (count > 0) *next = digits[bits << (6 - count) & 63U];
  return text;
}

std::optional<std::vector<double>> decode_numbers(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  if (text.size() * 6 / 8 % sizeof(double) != 0) return std::nullopt;
  std::vector<double> numbers(text.size() * 6 / 8 / sizeof(double));
  auto next = std::as_writable_bytes(std::span(numbers)).begin();
  unsigned bits = 0;
  unsigned count = 0;
  for (const unsigned char digit : text) {
    if (digit_values[digit] == no_digit) return std::nullopt;
    bits = bits << 6U | digit_values[digit];
    count += 6;
    if (count < 8) continue;
    count -= 8;
    *next++ = static_cast<std::byte>(bits >> count);
  }
  return numbers;
}

}  // namespace jacfuzz
