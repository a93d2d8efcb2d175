// Each mode gives the Jacobian that the reference shows.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

// A report holds no Jacobian with more entries than this, and none is taken whole.
inline constexpr int max_jacobian_entries = 10000;
// A Jacobian with a longer side is checked along directions, and narrowed down where that fails.
inline constexpr int longest_whole_side = 128;
// The same in a search, which has many cases to check.
inline constexpr int longest_side_in_a_search = 24;

// Checks the first derivative of a subject along a random direction. What that leaves open has a
// `suspicion`. Unless it `seeks_rounding`, it passes a rule that leaves out a branch that rounds.
Judgement screen_jacobian(const Subject& subject, bool seeks_rounding);

Judgement judge_jacobian(const Subject& subject, int longest_side = longest_side_in_a_search);

}  // namespace jacfuzz
