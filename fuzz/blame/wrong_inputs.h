// Finds the input whose gradient is the most wrong, among the many of a model.
#pragma once

#include "blame/diagnose.h"

namespace jacfuzz {

// Whether the finding is a wrong gradient among so many inputs that they are worth ranking.
bool has_inputs_to_rank(const Case& c, const Judgement& judgement);

// One wrong rule spoils the gradient of all that comes before it, and mostly by so little that it
// looks like rounding. So this names the input that is the most wrong for its own scale, and makes
// the clearest wrong entry the witness. The verdict stays as it is.
void name_the_worst_input(Target& target, const Case& c, Judgement& judgement);

}  // namespace jacfuzz
