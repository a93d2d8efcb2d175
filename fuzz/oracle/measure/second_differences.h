// Measures curvature from a function's values alone, without its first derivative.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

// Of each output along the first of four directions. Empty unless the other directions and other
// steps bear that out, and where the first derivative can be had without noise.
std::vector<double> consistent_curvatures(const Subject& subject, Matrix directions);
// No second derivative is owed without a first, and rounding inside would spoil the differences.
bool second_differences_hold(const Subject& subject);
// One entry of the Hessian, from values alone. NaN unless two steps to either side agree on it.
double second_derivative(const Subject& subject, int output, int first, int second);

}  // namespace jacfuzz
