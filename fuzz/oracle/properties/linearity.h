// A rule is linear in its seed, which unit vectors alone do not show.
#pragma once

#include "oracle/measure/comparison.h"

namespace jacfuzz {

// For a mode whose answers to unit vectors are right.
Judgement judge_linearity(const Comparison& comparison, Mode mode);

}  // namespace jacfuzz
