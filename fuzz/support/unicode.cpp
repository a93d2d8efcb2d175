#include "support/unicode.h"

#include <array>

#include "jacfuzz/tensor.h"

namespace jacfuzz {
namespace {

constexpr char32_t byte_order_mark = 0xFEFF;

struct Encoding {
  std::size_t width;
  bool big_endian;

  char32_t unit(std::string_view bytes, std::size_t offset) const {
    char32_t unit = 0;
    for (std::size_t i = 0; i < width; ++i) {
      const char byte = bytes[offset + (big_endian ? i : width - 1 - i)];
      unit = unit << 8U | static_cast<unsigned char>(byte);
    }
    return unit;
  }
};

void append_utf8(char32_t code, std::string& text) {
  const unsigned tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<unsigned, 4> lead{0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(lead[tail] | code >> (6 * tail));
  for (unsigned i = tail; i-- > 0;) text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

std::string decode(std::string_view bytes, Encoding encoding) {
  const auto malformed = [&](std::size_t offset) {
    return BadInput("malformed UTF-" + std::to_string(8 * encoding.width) + " at byte " +
                    std::to_string(offset));
  };
  if (bytes.size() % encoding.width != 0) throw malformed(bytes.size());
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += encoding.width) {
    char32_t code = encoding.unit(bytes, i);
    if (encoding.width == 2 && code >> 10U == 0x36 && i + 2 < bytes.size() &&
        encoding.unit(bytes, i + 2) >> 10U == 0x37) {
      i += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U | (encoding.unit(bytes, i) & 0x3FFU));
    }
    if (code >> 11U == 0x1B || code > 0x10FFFF) throw malformed(i);
    if (i > 0 || code != byte_order_mark) append_utf8(code, text);
  }
  return text;
}

}  // namespace

std::string to_utf8(std::string_view bytes) {
  for (const Encoding encoding : {Encoding{4, false}, {4, true}, {2, false}, {2, true}}) {
    if (bytes.size() < encoding.width) continue;
    const char32_t first = encoding.unit(bytes, 0);
    if (first == byte_order_mark || (first > 0 && first < 0x80)) return decode(bytes, encoding);
  }
  while (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return std::string(bytes);
}

}  // namespace jacfuzz
