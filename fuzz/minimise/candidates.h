// The simpler cases that the minimiser tries in place of one.
#pragma once

#include <functional>

#include "target/target.h"

namespace jacfuzz {

// Takes a candidate, which may be malformed or one that it has seen. Once it returns true no more
// are offered.
using Offer = std::function<bool(Case)>;

// Consecutive elements of one input.
struct Run {
  std::size_t input;
  std::size_t first;
  std::size_t count;
};

// Each returns whether an offer was taken.
bool offer_simpler_settings(const Case& c, const Offer& offer);
bool offer_shorter_programs(Target& target, const Case& c, const Offer& offer);
bool offer_simpler_attributes(const Case& c, const Offer& offer);
bool offer_smaller_shapes(const Case& c, const Offer& offer);
bool offer_rounder_run(const Case& c, const Run& run, const Offer& offer);
// Undoes the ties that rounding to 1 has made, so that a tie which remains means something.
bool offer_fewer_ties(const Case& c, const Offer& offer);

// Inputs become x, x1 and so on, or i or mask by their dtype, and results y, y1. A function with a
// signature of its own keeps its names.
Case with_plain_names(Case c);

}  // namespace jacfuzz
