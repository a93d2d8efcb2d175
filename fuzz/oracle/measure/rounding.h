// Finds out, from its values alone, whether a black box rounds to a low-precision dtype inside.
#pragma once

#include "oracle/probe/claim.h"

namespace jacfuzz {

// The dtype whose rounding the values show, if that is coarser than `known`, or else `known`. The
// two half-precision dtypes look alike, and both give bf16.
DType rounding_inside(const Subject& subject, DType known, bool wide, bool far = false);

// Whether a backward pass rounds its cotangent, or what it makes of that, to half precision.
bool rounds_to_half(const Subject& subject);

}  // namespace jacfuzz
