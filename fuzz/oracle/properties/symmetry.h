// A function that reads one triangle of a symmetric matrix owes only its symmetric directions.
#pragma once

#include "oracle/measure/comparison.h"

namespace jacfuzz {

// Empty unless the estimates show such a matrix.
std::optional<Judgement> judge_symmetric_directions(const Comparison& comparison);

}  // namespace jacfuzz
