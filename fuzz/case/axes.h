// Takes parts of a tensor along one axis.
#pragma once

#include <span>

#include "jacfuzz/tensor.h"

namespace jacfuzz {

// The items at these positions, in this order.
Tensor items_along(const Tensor& tensor, int axis, std::span<const int> positions);
// One item, without the axis.
Tensor item_along(const Tensor& tensor, int axis, int position);
// Tensors of one shape, of which there is at least one, along a new axis.
Tensor stacked_along(std::span<const Tensor> items, int axis);

}  // namespace jacfuzz
