// Which cases are worth keeping, and how the next case comes from those that were kept.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "generate/generator.h"
#include "search/features.h"

namespace jacfuzz {

// The features that earlier cases had. Starts as all zeros, like a Ledger.
struct SeenFeatures {
  std::array<std::uint64_t, feature_count / 8> words;

  // Returns whether any is new.
  bool add(std::span<const std::uint8_t, feature_count> counters);
  bool add(const Case& c, const Judgement& judgement);
};

// Gives a kept case, if there is one.
using Parent = std::function<std::optional<Case>()>;

// A fresh draw, a mutant of `first`, or a cross of both. `second` may be null.
Case breed(Generator& generator, Random& random, const Parent& first, const Parent& second);

}  // namespace jacfuzz
