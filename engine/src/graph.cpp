#include "jacfuzz/graph.h"

#include <memory>

namespace jacfuzz {

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the first block is raw memory.
Graph::Graph(const Catalogue* catalogue) : catalogue_(catalogue) {
  constexpr int typical = 64;
  values_.reserve(typical);
  nodes_.reserve(typical);
  tape_.reserve(typical);
}

Graph::~Graph() {
  for (auto kept = kept_.rbegin(); kept != kept_.rend(); ++kept) kept->second(kept->first);
}

Array Graph::add_node(const Kernel* kernel, DType dtype, const Shape& shape, const Arrays& operands,
                      int batch_rank) {
  require(operands.empty() || open_calls > 0,
          "a kernel can only be used in the value of an op that has derivative rules");
  const int size = shape.size();
  count_elements(size);
  const Array result(this, value_count());
  values_.push_back(keep<Value>(shape, dtype, static_cast<int>(nodes_.size())));
  nodes_.push_back({kernel, keep_list(operands), result, size, batch_rank});
  return result;
}

Array Graph::view(Array array, const Shape& shape) {
  values_.push_back(keep<Value>(shape, array.dtype(), value(array).node));
  return {this, value_count() - 1};
}

std::span<const Array> Graph::keep_list(const Arrays& arrays) {
  if (arrays.empty()) return {};
  const auto count = static_cast<std::size_t>(arrays.size());
  auto* list = static_cast<Array*>(memory_.allocate(count * sizeof(Array), alignof(Array)));
  std::uninitialized_copy(arrays.begin(), arrays.end(), list);
  return {list, count};
}

void Graph::count_elements(int count) {
  elements_ += count;
  if (elements_ > max_elements) throw TooLarge("the program's tensors hold too many elements");
}

std::span<int> Graph::allocate_indices(int count) {
  count_elements(count);
  if (count == 0) return {};
  const auto size = static_cast<std::size_t>(count);
  return {static_cast<int*>(memory_.allocate(size * sizeof(int), alignof(int))), size};
}

}  // namespace jacfuzz
