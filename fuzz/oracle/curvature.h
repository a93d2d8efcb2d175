// Second differences of a black box's own values.
#pragma once

#include "oracle/subject.h"

namespace jacfuzz {

// Whether, along random lines, both sides and two steps show one curvature that fits the dtype,
// and these curvatures are those of one quadratic form.
bool is_twice_differentiable(const Subject& subject);

}  // namespace jacfuzz
