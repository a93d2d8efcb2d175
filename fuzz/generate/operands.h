// The values of a signature's tensors: drawn, and held against it.
#pragma once

#include "generate/extents.h"

namespace jacfuzz {

// The dtype decides what is drawn, so a float parameter can be given integers.
Tensor draw_operand(const Signature::Parameter& p, DType dtype, const Shape& shape,
                    const Extents& extents, Draw& d);
// Whether the values lie in the parameter's range and have its structure.
bool operand_fits(const Signature::Parameter& p, const Tensor& tensor, const Extents& extents);

// 0, 1 or 2, for an element below, on or above the diagonal of its matrix.
int band_of(int position, const Shape& shape);

}  // namespace jacfuzz
