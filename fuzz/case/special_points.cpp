#include "case/special_points.h"

#include <algorithm>
#include <cmath>

namespace jacfuzz {
namespace {

bool turns(Set set) { return set == Set::unit || set == Set::rotation || set == Set::pose; }

}  // namespace

std::vector<int> zeros_at_an_identity(const Case& c) {
  const auto is_plain = [](double x) { return x == 0 || std::abs(x) == 1; };
  std::vector<int> zeros;
  int first = 0;
  for (const std::string& name : c.wrt) {
    const Input& input = *c.find_input(name);
    const std::span data(input.tensor.data);
    const bool of_an_identity =
        input.role.tangent && std::ranges::any_of(c.inputs, [&](const Input& base) {
          return tangent_name(base.name) == name && turns(base.role.set) &&
                 std::ranges::all_of(base.tensor.data, is_plain);
        });
    const int length = point_length(input.role, input.tensor.shape);
    for (int start = 0; (turns(input.role.set) || of_an_identity) && start < std::ssize(data);
         start += length) {
      const auto point = data.subspan(start, length);
      for (int k = 0; k < length && std::ranges::all_of(point, is_plain); ++k) {
        if (point[k] == 0) zeros.push_back(first + start + k);
      }
    }
    first += static_cast<int>(data.size());
  }
  return zeros;
}

std::vector<Mirrored> mirrored_pairs(const Shape& shape, std::span<const double> data) {
  std::vector<Mirrored> pairs;
  if (shape.rank() < 2 || shape.back() != shape[shape.rank() - 2]) return pairs;
  const int n = shape.back();
  for (int k = 0; k < shape.size(); ++k) {
    const int row = k / n % n;
    const int col = k % n;
    const int mirror = k + (col - row) * (n - 1);
    if (data[k] != data[mirror]) return {};
    if (col > row) pairs.push_back({k, mirror});
  }
  return pairs;
}

}  // namespace jacfuzz
