// Whether a transform leaves a function's value as it is.
#pragma once

#include "oracle/subject.h"

namespace jacfuzz {

// Whether two computations of one value differ by more than another order of operations explains.
bool values_differ(std::span<const double> a, std::span<const double> b, DType dtype,
                   double largest_input);

// Of values that are as many, and not none.
Witness largest_difference(Mode mode, std::span<const double> plain, std::span<const double> other);

// Whether the value that a mode computed on its way is not that of the plain call.
bool primal_differs(const Subject& subject, const Answer& answer);

// Settles such a difference: `wrong_value`, `inconclusive`, or `ok` if rounding explains it.
Judgement judge_primal(const Subject& subject, Mode mode);

}  // namespace jacfuzz
