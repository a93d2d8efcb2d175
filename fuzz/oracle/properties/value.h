// Whether a transform leaves a function's value as it is.
#pragma once

#include "oracle/probe/claim.h"

namespace jacfuzz {

// Of values that are as many, and not none.
Witness largest_difference(Mode mode, std::span<const double> plain, std::span<const double> other);

// For a mode whose value differs from the plain one. Gives `wrong_value`, `inconclusive`, or `ok`
// if rounding explains it.
Judgement judge_primal(const Subject& subject, Mode mode);

}  // namespace jacfuzz
