#include "search/guidance.h"

#include <cstring>

namespace jacfuzz {
namespace {

constexpr double fresh_share = 0.4;
constexpr double cross_share = 0.15;  // Of the rest, where there are two parents.

}  // namespace

bool SeenFeatures::add(std::span<const std::uint8_t, feature_count> counters) {
  constexpr std::uint64_t low_bits = 0x7F7F7F7F7F7F7F7FU;
  std::uint64_t fresh = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::uint64_t word = 0;
    std::memcpy(&word, &counters[8 * i], 8);
    // The top bit of each byte that is not zero.
    word = (((word & low_bits) + low_bits) | word) & ~low_bits;
    fresh |= word & ~words[i];
    words[i] |= word;
  }
  return fresh != 0;
}

bool SeenFeatures::add(const Case& c, const Judgement& judgement) {
  std::array<std::uint8_t, feature_count> counters{};
  mark_features(c, judgement, counters);
  return add(counters);
}

Case breed(Generator& generator, Random& random, const Parent& first, const Parent& second) {
  const std::optional<Case> a = random.chance(fresh_share) ? std::nullopt : first();
  if (!a) return generator.draw(random);
  const std::optional<Case> b = second && random.chance(cross_share) ? second() : std::nullopt;
  return b ? generator.cross(*a, *b, random) : generator.mutate(*a, random);
}

}  // namespace jacfuzz
