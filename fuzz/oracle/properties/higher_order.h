// Order k holds if the derivative of order k - 1 has a right first derivative, in every nesting.
#pragma once

#include "oracle/oracle.h"
#include "oracle/properties/grading.h"

namespace jacfuzz {

// Goes up the case's orders, and ends at the lowest that does not pass.
Judgement judge_orders(Target& target, Function& function, const Case& c,
                       const JudgeOptions& options);

// Beside a removable singularity a black box's first derivative may be noise, and so no reference
// for its second. This holds the modes that are not `convicted` against second differences instead.
Judgement judge_curvature(const Comparison& comparison, const Grades& grades, Modes convicted);

// Every partial derivative may have passed where a mixed direction does not, as with the
// eigenvalues of a zero matrix. Then no higher derivative is owed.
bool lacks_a_first_derivative(const Comparison& comparison);

}  // namespace jacfuzz
