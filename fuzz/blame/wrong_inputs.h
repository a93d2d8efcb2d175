// Finds the input whose gradient is the most wrong, among the many of a model.
#pragma once

#include "blame/diagnose.h"

namespace jacfuzz {

// One wrong rule spoils the gradient of all that comes before it, and mostly by so little that it
// looks like rounding. So this makes the case differentiate only the input that is the most wrong
// for its own scale, with the judgement of that case. Returns a sentence on it, or else nothing.
std::string focus_on_the_worst_input(Target& target, Case& c, Judgement& judgement);

}  // namespace jacfuzz
