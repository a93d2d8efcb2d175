// Measures curvature from a function's values alone, without its first derivative.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

// The curvature of each output along the first of four directions. Empty unless other directions
// and steps confirm it. Also empty if the first derivative has no noise, since that is then the
// better reference.
std::vector<double> consistent_curvatures(const Subject& subject, Matrix directions);
// Second differences need a first derivative to exist, and a function that does not round inside.
bool second_differences_hold(const Subject& subject);
// One entry of the Hessian, from values alone. NaN unless two steps to either side agree on it.
double second_derivative(const Subject& subject, int output, int first, int second);

}  // namespace jacfuzz
