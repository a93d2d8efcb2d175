// Where no derivative exists, a mode may choose its slope, but not any slope.
#pragma once

#include "oracle/measure/comparison.h"

namespace jacfuzz {

// For a point that is a kink. Gives `wrong_at_kink` for a mode that is not finite although every
// slope around the point is bounded, or that is off when tied inputs move together.
Judgement judge_kink(const Comparison& comparison);

}  // namespace jacfuzz
