// Agreement acquits only if the comparison could have refuted a wrong answer.
#pragma once

#include "oracle/properties/comparison.h"

namespace jacfuzz {

// Whether, for each differentiated tensor, a doubled and a zeroed answer would both have failed, or
// else its slopes and the mode's answers are negligible.
bool could_refute(const Comparison& comparison, Mode mode);

}  // namespace jacfuzz
