// Text for messages and commands.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jacfuzz {

// `; did you mean "softmax"?`, to end a message with, or nothing if no candidate is close.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

// `unknown op "sofmax"; did you mean "softmax"?`. Lists the candidates if few and none is close.
std::string unknown_name(std::string_view kind, std::string_view word,
                         const std::vector<std::string>& candidates);

// A user's word for a message: in double quotes, shortened, and without control characters.
std::string in_quotes(std::string_view word);

// One word of a POSIX shell command, quoted only if it needs to be.
std::string shell_quote(std::string_view word);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// 64-bit FNV-1a with a final mix. Stored names depend on it, so it never changes.
std::uint64_t stable_hash(std::string_view bytes);
// Sixteen hexadecimal digits.
std::string to_hex(std::uint64_t value);

}  // namespace jacfuzz
