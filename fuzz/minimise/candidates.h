// The simpler cases that the minimiser tries in place of one.
#pragma once

#include <functional>

#include "target/target.h"

namespace jacfuzz {

// Takes a candidate, which may be malformed. Once it returns true no more are offered.
using Offer = std::function<bool(Case)>;

// Each returns whether an offer was taken.
bool offer_simpler_settings(const Case& c, const Offer& offer);
bool offer_shorter_programs(Target& target, const Case& c, const Offer& offer);
bool offer_simpler_attributes(const Case& c, const Offer& offer);
bool offer_smaller_shapes(const Case& c, const Offer& offer);

// Simpler values for one element, the simplest first. All are simpler than `x`.
std::vector<double> rounder_values(double x, DType dtype);

}  // namespace jacfuzz
