#include "case/batch.h"

#include <algorithm>

#include "case/axes.h"

namespace jacfuzz {

int batch_size(const Case& c) {
  return c.find_input(c.vmap[0].first)->tensor.shape[c.vmap[0].second];
}

Case slice_of(const Case& c, int item) {
  Case slice = c;
  for (const auto& [name, axis] : std::exchange(slice.vmap, {})) {
    Tensor& tensor = slice.find_input(name)->tensor;
    tensor = item_along(tensor, axis, item);
  }
  return slice;
}

Case stacked(std::span<const Case> items) {
  Case all = items[0];
  const auto stack = [&](std::size_t k) {
    Tensor& tensor = all.inputs[k].tensor;
    tensor.shape = Shape{static_cast<int>(items.size())} + tensor.shape;
    for (const Case& item : items.subspan(1)) {
      tensor.data.insert(tensor.data.end(), item.inputs[k].tensor.data.begin(),
                         item.inputs[k].tensor.data.end());
    }
    all.vmap.emplace_back(all.inputs[k].name, 0);
  };
  for (std::size_t k = 0; k < all.inputs.size(); ++k) {
    const auto differs = [&](const Case& item) {
      return item.inputs[k].tensor.data != items[0].inputs[k].tensor.data;
    };
    if (std::ranges::any_of(items, differs)) stack(k);
  }
  const bool alike = all.vmap.empty();
  for (std::size_t k = 0; alike && k < all.inputs.size(); ++k) {
    if (is_float(all.inputs[k].tensor.dtype)) stack(k);
  }
  return all;
}

}  // namespace jacfuzz
