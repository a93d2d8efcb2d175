// Inputs of any size with plain values, which a recipe describes where it can.
#pragma once

#include "case/case.h"
#include "generate/extents.h"

namespace jacfuzz {

// Gives the input its full shape and new data. It keeps its dtype, and its recipe's seed and sign.
// False if the parameter's structure is too costly to impose at this size.
bool refill(Input& input, const Signature::Parameter& p, const Extents& extents);

}  // namespace jacfuzz
