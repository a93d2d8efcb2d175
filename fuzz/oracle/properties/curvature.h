// Beside a removable singularity a first derivative is often noise, and so no reference for the
// second. That is therefore also held against second differences of the function itself.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

// Checks nothing unless the subject is of the second order, and both sides and two steps show one
// curvature on several lines, and these make up a quadratic form.
Judgement judge_curvature(const Subject& subject);

}  // namespace jacfuzz
