// The oracle: judges a case on a target, as one function. It knows no op.
#pragma once
#include "oracle/properties/properties.h"

namespace jacfuzz {

// How much work a case may take.
struct Effort {
  // About how long each part of the case may spend in MPFR before it is left `inconclusive`.
  double exact_seconds = 1.5;
  int longest_side = longest_whole_side;  // Of a Jacobian that is judged entry by entry.
  // Also calls the backward pass in every other way, and checks a given reference itself.
  bool tries_conventions = true;
  RoundingSearch rounding = RoundingSearch::always;
  // A screening also runs the rules in f64 where they pass in their own dtype, which is sharper.
  bool widens_rules = true;
};

// A search spends less on each case, since a few extreme ones would take all its time.
inline constexpr Effort search_effort{.exact_seconds = 0.004,
                                      .longest_side = longest_side_in_a_search};

// Both throw BadInput if the case is malformed.

// A cheap look that can clear the Jacobian, and never finds it wrong. If the result has a
// `suspicion`, the case has to be judged.
Judgement screen(Target& target, const Case& c, const Effort& effort = {});
Judgement judge(Target& target, const Case& c, const Effort& effort = {});

}  // namespace jacfuzz
