#include "generate/operands.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "generate/matrices.h"
#include "generate/sets.h"

namespace jacfuzz {
namespace {

constexpr int unbounded_integers = 4;  // An int without a range lies within this of zero.

bool is_matrix(const Signature::Parameter& p) {
  const auto rank = p.shape.size() - (p.role.complex ? 1 : 0);
  return rank >= 2 && p.shape[rank - 1].group < 0 && p.shape[rank - 2].group < 0;
}

// The rows along the last axis.
template <class SomeTensor>
auto rows_of(SomeTensor& tensor) {
  const std::size_t length = tensor.shape.rank() > 0 ? tensor.shape.back() : 1;
  std::vector<decltype(std::span(tensor.data))> rows;
  for (std::size_t first = 0; first < tensor.data.size(); first += length)
    rows.push_back(std::span(tensor.data).subspan(first, length));
  return rows;
}

Tensor draw_whole_numbers(const Signature::Parameter& p, DType dtype, const Shape& shape,
                          const Domain& domain, Draw& d) {
  const bool unique = p.structure == Signature::Structure::unique;
  // In place of floats, integers are also large enough to overflow when they are squared.
  const bool large = p.kind == Signature::Kind::real && d.chance(0.3);
  const double reach = std::max(large ? 100 : unbounded_integers, unique ? shape.size() : 0);
  const auto bound = [&](double stated, double otherwise) {
    return static_cast<int>(round_to(dtype, std::abs(stated) <= 1e9 ? stated : otherwise));
  };
  const int low = bound(std::ceil(domain.low), std::min(-reach, domain.high));
  const int high = std::max(low, bound(std::floor(domain.high), std::max<double>(reach, low)));
  Tensor tensor = d.integers(shape, low, high);
  tensor.dtype = dtype;
  std::set<double> taken;
  for (double& x : tensor.data) {
    while (unique && std::ssize(taken) <= high - low && !taken.insert(x).second)
      x = x < high ? x + 1 : low;
  }
  return tensor;
}

Tensor draw_real_numbers(const Signature::Parameter& p, DType dtype, const Shape& shape,
                         const Domain& domain, Draw& d) {
  if (shape.size() == 0) return {dtype, shape};
  d.dtype = dtype;
  Tensor tensor = d.reals(shape, domain);
  if (p.turns && !p.role.complex) plant_hard_turns(tensor, domain, d);
  if (is_matrix(p) && !std::isfinite(domain.low) && !std::isfinite(domain.high))
    structure_matrices(p, tensor, d);
  return tensor;
}

}  // namespace

int band_of(int position, const Shape& shape) {
  const int offset = position % shape.back() - position / shape.back() % shape[shape.rank() - 2];
  return offset < 0 ? 0 : (offset == 0 ? 1 : 2);
}

Tensor draw_operand(const Signature::Parameter& p, DType dtype, const Shape& shape,
                    const Extents& extents, Draw& d) {
  const Domain domain = p.range.domain(extents.sizes);
  if (p.role.set != Set::any && p.structure == Signature::Structure::none) {
    Tensor tensor = draw_in_set(p.role, dtype, shape, domain, d);
    for (int k = 0; p.bands && k < shape.size(); ++k) {
      if (!p.bands->at(band_of(k, shape))) tensor.data[k] = 0;
    }
    return tensor;
  }
  Tensor tensor = dtype == DType::boolean ? d.mask(shape)
                  : is_float(dtype)       ? draw_real_numbers(p, dtype, shape, domain, d)
                                          : draw_whole_numbers(p, dtype, shape, domain, d);
  if (p.structure == Signature::Structure::sorted) {
    for (const auto row : rows_of(tensor)) std::ranges::sort(row);
  }
  return tensor;
}

bool operand_fits(const Signature::Parameter& p, const Tensor& tensor, const Extents& extents) {
  using enum Signature::Structure;
  const Domain domain = p.range.domain(extents.sizes);
  const auto inside = [&](double x) {
    return (x >= domain.low && x <= domain.high) || (x == 0 && p.role.set == Set::sparse);
  };
  if (p.role.set != Set::pose && !std::ranges::all_of(tensor.data, inside)) return false;
  for (int k = 0; p.bands && k < tensor.shape.size(); ++k) {
    if (tensor.data[k] != 0 && !p.bands->at(band_of(k, tensor.shape))) return false;
  }
  if (p.structure == none) return lies_in_its_set(p.role, tensor);
  if (p.structure == sorted) {
    return std::ranges::all_of(rows_of(tensor),
                               [](const auto row) { return std::ranges::is_sorted(row); });
  }
  if (p.structure == unique)
    return std::set(tensor.data.begin(), tensor.data.end()).size() == tensor.data.size();
  return has_its_structure(p, tensor);
}

}  // namespace jacfuzz
