#include "support/text.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "jacfuzz/random.h"

namespace jacfuzz {
namespace {

constexpr std::size_t longest_word = 80;

std::string folded(std::string_view word) {
  std::string result(word);
  for (char& c : result) {
    c = c == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return result;
}

// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  if (word.empty() || word.size() > longest_word) return {};
  const std::string typed = folded(word);
  const std::string* best = nullptr;
  std::size_t best_distance = longest_word;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > longest_word) continue;
    const std::string known = folded(candidate);
    const std::size_t distance = edit_distance(typed, known);
    const bool contained = std::min(typed.size(), known.size()) >= 3 &&
                           (known.find(typed) != std::string::npos || typed.ends_with(known));
    if ((distance <= (typed.size() + 1) / 3 || contained) && distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best == nullptr ? "" : "; did you mean " + in_quotes(*best) + "?";
}

std::string unknown_name(std::string_view kind, std::string_view word,
                         const std::vector<std::string>& candidates) {
  std::string hint = did_you_mean(word, candidates);
  if (hint.empty() && !candidates.empty() && candidates.size() <= 16) {
    std::vector<std::string> quoted(candidates.size());
    std::ranges::transform(candidates, quoted.begin(), in_quotes);
    hint = "; the choices are " + join(quoted, ", ");
  }
  return "unknown " + std::string(kind) + " " + in_quotes(word) + hint;
}

std::string in_quotes(std::string_view word) {
  std::size_t length = std::min(word.size(), longest_word);
  const auto continues_a_character = [&](std::size_t i) {
    return i < word.size() && (static_cast<unsigned char>(word[i]) & 0xC0U) == 0x80U;
  };
  while (length > 0 && continues_a_character(length)) --length;
  std::string shown(word.substr(0, length));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return '"' + shown + (length < word.size() ? "...\"" : "\"");
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           std::string_view("_-./,:@%+").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::uint64_t stable_hash(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return Random(hash).bits();
}

std::string to_hex(std::uint64_t value) {
  std::string digits(16, '0');
  for (int i = 15; i >= 0; --i, value >>= 4U) digits[i] = "0123456789abcdef"[value & 15U];
  return digits;
}

}  // namespace jacfuzz
