// How much a finding matters. It follows from the report alone, so any stored one has a rank.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "report/report.h"

namespace jacfuzz {

// The gravest first. What is silent and happens on ordinary input goes unnoticed longest.
enum class Harm : std::uint8_t {
  silent,
  crash,
  nonfinite,
  exception,
  silent_at_extremes,
  nonfinite_in_half,
  nonfinite_at_extremes,
  warning,
};

inline constexpr auto harm_names = std::to_array<std::string_view>(
    {"wrong number", "crash or hang", "NaN", "exception", "wrong at extremes",
     "NaN in half precision", "NaN at extremes", "warning"});

constexpr std::string_view name(Harm harm) { return harm_names[static_cast<int>(harm)]; }

// What stands out about a minimised case. The first of these that applies.
enum class Oddity : std::uint8_t { none, empty, mixed_dtypes, extreme, half, singular, zero };

Oddity oddity_of(const Report& report);
Harm harm_of(const Report& report);

// By harm; then those that need least, of the lowest order, and by op and modes.
void sort_findings(std::vector<Report>& findings);

}  // namespace jacfuzz
