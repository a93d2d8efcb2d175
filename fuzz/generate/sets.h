// Draws points of the sets that an input can be confined to, and their hard points on purpose.
#pragma once

#include "case/role.h"
#include "jacfuzz/draw.h"

namespace jacfuzz {

Tensor draw_in_set(Role role, DType dtype, const Shape& shape, const Domain& domain, Draw& d);

// Gives most rotation vectors along the last axis no angle, a small one, or about a half turn.
void plant_hard_turns(Tensor& tensor, const Domain& domain, Draw& d);

}  // namespace jacfuzz
