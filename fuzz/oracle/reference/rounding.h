// Finds out, from its values alone, whether a black box rounds to a narrow dtype inside.
#pragma once

#include "oracle/subject.h"

namespace jacfuzz {

// The dtype whose rounding the values show, if that is coarser than `known`, or else `known`. The
// two half-precision dtypes look alike, and both give bf16. With `far` it also looks at other
// scales, since a function that saturates hides its stairs.
DType rounding_inside(const Subject& subject, DType known, bool wide, bool far);

// Whether an output's stairs are surely those of a float dtype, and no quantiser's: they shrink
// with the inputs or with the results.
bool rounds_to_floats(const Subject& subject, int output, DType precision, bool wide);

}  // namespace jacfuzz
