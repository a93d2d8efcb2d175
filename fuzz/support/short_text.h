// Text that can lie in shared memory.
#pragma once

#include <array>
#include <string_view>

namespace jacfuzz {

// Text of a fixed capacity, cut to fit.
template <std::size_t capacity>
struct ShortText {
  std::array<char, capacity> chars;

  ShortText& operator=(std::string_view text) {
    chars[text.copy(chars.data(), capacity - 1)] = '\0';
    return *this;
  }
  std::string_view view() const { return chars.data(); }
};

}  // namespace jacfuzz
