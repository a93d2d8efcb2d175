#include "case/axes.h"

namespace jacfuzz {

Tensor items_along(const Tensor& tensor, int axis, std::span<const int> positions) {
  const Shape& shape = tensor.shape;
  Tensor part{tensor.dtype, shape.with(axis, static_cast<int>(positions.size())), {}};
  const std::ptrdiff_t item_size = shape.slice(axis + 1, shape.rank()).size();
  part.data.reserve(part.shape.size());
  for (std::ptrdiff_t outer = 0; outer < shape.slice(0, axis).size(); ++outer) {
    for (const int position : positions) {
      const auto first = tensor.data.begin() + (outer * shape[axis] + position) * item_size;
      part.data.insert(part.data.end(), first, first + item_size);
    }
  }
  return part;
}

Tensor item_along(const Tensor& tensor, int axis, int position) {
  Tensor item = items_along(tensor, axis, std::array{position});
  item.shape = item.shape.without(axis);
  return item;
}

Tensor stacked_along(std::span<const Tensor> items, int axis) {
  const Shape& shape = items[0].shape;
  Tensor stack{items[0].dtype, shape.inserted(axis, static_cast<int>(items.size())), {}};
  const std::ptrdiff_t run = shape.slice(axis, shape.rank()).size();
  for (std::ptrdiff_t first = 0; first < shape.size(); first += run) {
    for (const Tensor& item : items)
      stack.data.insert(stack.data.end(), item.data.begin() + first,
                        item.data.begin() + first + run);
  }
  return stack;
}

}  // namespace jacfuzz
