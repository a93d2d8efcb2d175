// A Jacobian as a user gives it, brought into the oracle's order.
#pragma once

#include <optional>

#include "jacfuzz/black_box.h"
#include "target/matrix.h"

namespace jacfuzz {

// A row for each element of the float results and a column for each of the float arguments, all
// row-major. Empty if the blocks have the wrong shapes.
std::optional<Matrix> assemble_jacobian(const BlackBox& f, const Tensors& args,
                                        const Tensors& results, const Tensors& blocks);

}  // namespace jacfuzz
