// One central difference in f64, the cheapest look at a slope.
#pragma once

#include "oracle/measure/reference.h"

namespace jacfuzz {

// With a step for each direction. A `kink` is only a suspicion, since a steep bend looks the same.
// Empty if the function cannot be evaluated beside the point.
std::optional<Estimates> central_differences(const Subject& subject, const Matrix& directions,
                                             std::span<const double> steps,
                                             std::span<const int> outputs);

}  // namespace jacfuzz
