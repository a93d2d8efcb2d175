#include "generate/mutations.h"

#include <algorithm>
#include <cmath>

#include "case/axes.h"
#include "jacfuzz/draw.h"

namespace jacfuzz {
namespace {

bool is_real(const Input& input) { return is_float(input.tensor.dtype); }

void store(Tensor& tensor, DType dtype) {
  tensor.dtype = dtype;
  const double largest = limits(dtype).max;
  for (double& x : tensor.data) x = round_to(dtype, std::clamp(x, -largest, largest));
}

// A guess from the data, which keeps most mutants inside the op's real domain.
Domain likely_domain(const Tensor& tensor, Random& random) {
  const auto [low, high] = std::ranges::minmax(tensor.data);
  Domain domain;
  if (low >= 0 && random.chance(0.85)) domain.low = 0;
  if (low >= -1 && high <= 1 && random.chance(0.6)) domain = {std::max(domain.low, -1.0), 1};
  return domain;
}

void mutate_reals(Tensor& tensor, const Case& c, Random& random) {
  Draw draw(random.bits(), tensor.dtype);
  double& element = tensor.data[random.below(tensor.data.size())];
  const Domain domain = likely_domain(tensor, random);
  const Tensor& other = random.pick(c.inputs).tensor;
  switch (random.below(8)) {
    case 0:
      element = random.pick({0.0, 0.0, 1.0, -1.0});
      break;
    case 1:
      element =
          random.pick(is_float(other.dtype) && !other.data.empty() ? other.data : tensor.data);
      break;
    case 2: {
      const int exponent = random.between(-8, 8);
      for (double& x : tensor.data)
        x = std::ldexp(x, domain.high == 1 ? -std::abs(exponent) : exponent);
      break;
    }
    case 3:
    case 4:
      element = draw.real(domain);
      break;
    default:
      tensor.data = draw.reals(tensor.shape, domain).data;
  }
  store(tensor, tensor.dtype);
}

// Another item for a batch. Reversal and a mild factor keep nearly any structure and domain.
Tensor variant(Tensor tensor, int item) {
  if (item % 2 == 1) std::ranges::reverse(tensor.data);
  if (!is_float(tensor.dtype) || item == 0) return tensor;
  const bool small = std::ranges::any_of(tensor.data, [](double x) { return std::abs(x) < 1; });
  for (double& x : tensor.data) x *= 1 + (small ? -0.125 : 0.125) * item;
  store(tensor, tensor.dtype);
  return tensor;
}

Tensor stack_variants(const Tensor& tensor, int axis, int count) {
  std::vector<Tensor> items(count);
  for (int item = 0; item < count; ++item) items[item] = variant(tensor, item);
  return stacked_along(items, axis);
}

Layout draw_layout(Random& random) {
  return random.pick({Layout::contiguous, Layout::transposed, Layout::strided});
}

}  // namespace

DType draw_float_dtype(Random& random) {
  const double roll = random.unit();
  if (roll < 0.6) return DType::f64;
  if (roll < 0.86) return DType::f32;
  return roll < 0.93 ? DType::f16 : DType::bf16;
}

void mutate_values(Case& c, Random& random) {
  Tensor& tensor = c.inputs[random.below(c.inputs.size())].tensor;
  if (tensor.data.empty()) return;
  if (is_float(tensor.dtype)) {
    mutate_reals(tensor, c, random);
    return;
  }
  double& element = tensor.data[random.below(tensor.data.size())];
  const auto [low, high] = std::ranges::minmax(tensor.data);
  if (tensor.dtype == DType::boolean) {
    element = 1 - element;
  } else if (random.chance(0.5) || high - low > 1e6) {
    element = random.pick(tensor.data);
  } else {
    element = low + random.between(0, static_cast<int>(high - low));
  }
}

void change_dtype(Case& c, Random& random) {
  const DType dtype = draw_float_dtype(random);
  for (Input& input : c.inputs) {
    if (is_real(input)) store(input.tensor, dtype);
  }
}

void mix_dtypes(Case& c, Random& random) {
  Input& input = c.inputs[random.below(c.inputs.size())];
  if (is_real(input))
    store(input.tensor,
          random.pick({DType::f64, DType::f64, DType::f32, DType::f32, DType::f16, DType::bf16}));
}

void choose_wrt(Case& c, Random& random) {
  c.wrt.clear();
  for (const Input& input : c.inputs) {
    if (is_real(input)) c.wrt.push_back(input.name);
  }
  for (bool drop = random.chance(0.8); drop && c.wrt.size() > 1; drop = random.chance(0.5)) {
    c.wrt.erase(c.wrt.begin() + random.below(c.wrt.size()));
  }
}

void vary_layouts(Case& c, Random& random) {
  for (Input& input : c.inputs) input.layout = draw_layout(random);
  c.direction_layout = draw_layout(random);
}

void add_vmap(Case& c, Random& random) {
  const int count = random.pick({1, 2, 2, 2, 2, 3, 3});
  const int surely_mapped = random.below(c.inputs.size());
  for (int k = 0; k < std::ssize(c.inputs); ++k) {
    Input& input = c.inputs[k];
    if (k != surely_mapped && !random.chance(is_real(input) ? 0.5 : 0.3)) continue;
    const int axis = random.chance(0.6) ? 0 : random.between(0, input.tensor.shape.rank());
    input.tensor = stack_variants(input.tensor, axis, count);
    c.vmap.emplace_back(input.name, axis);
  }
}

void add_unconnected_input(Case& c, Random& random) {
  const std::string name = "unused";
  if (c.wrt.empty() || c.find_input(name) != nullptr) return;
  Draw draw(random.bits(), c.find_input(c.wrt[0])->tensor.dtype);
  c.inputs.push_back({name, draw.reals(draw.shape(0, 1))});
  c.wrt.push_back(name);
}

}  // namespace jacfuzz
