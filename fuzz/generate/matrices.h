// The real or complex matrices in a tensor's last axes. A complex one is symmetric if it is
// Hermitian.
#pragma once

#include "generate/signature.h"

namespace jacfuzz {

// Gives drawn numbers the parameter's structure, and now and then makes a matrix degenerate.
void structure_matrices(const Signature::Parameter& p, Tensor& tensor, Draw& d);
bool has_its_structure(const Signature::Parameter& p, const Tensor& tensor);

}  // namespace jacfuzz
