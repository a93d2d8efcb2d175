// The features of a case: what it has exercised that code coverage cannot see, such as a tie.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "oracle/decide/verdict.h"

namespace jacfuzz {

inline constexpr int feature_count = 1 << 15;

// The counter of each pair of an op and a trait of the case, such as a tie or a dtype.
std::vector<int> traits_of(const Case& c, const Step& step);

// Sets those counters, and one for the verdict.
void mark_features(const Case& c, const Judgement& judgement,
                   std::span<std::uint8_t, feature_count> counters);

}  // namespace jacfuzz
