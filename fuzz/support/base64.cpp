#include "support/base64.h"

#include <nettle/base64.h>

#include <bit>
#include <cstdint>

namespace jacfuzz {

static_assert(std::endian::native == std::endian::little);

std::string encode_numbers(std::span<const double> numbers) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(numbers.size_bytes()), '\0');
  base64_encode_raw(text.data(), numbers.size_bytes(),
                    reinterpret_cast<const std::uint8_t*>(numbers.data()));
  return text;
}

std::optional<std::vector<double>> decode_numbers(std::string_view text) {
  std::vector<double> numbers(BASE64_DECODE_LENGTH(text.size()) / sizeof(double) + 1);
  base64_decode_ctx context{};
  base64_decode_init(&context);
  std::size_t bytes = numbers.size() * sizeof(double);
  if (base64_decode_update(&context, &bytes, reinterpret_cast<std::uint8_t*>(numbers.data()),
                           text.size(), text.data()) == 0 ||
      bytes % sizeof(double) != 0)
    return std::nullopt;
  numbers.resize(bytes / sizeof(double));
  return numbers;
}

}  // namespace jacfuzz
