#include "generate/domain.h"

#include <algorithm>
#include <cmath>

namespace jacfuzz {

// The build lists the files of domains/ as JACFUZZ_DOMAINS(X).
#include "domain_list.h"
#define JACFUZZ_DECLARE(name) decltype(read_domain) read_##name;
JACFUZZ_DOMAINS(JACFUZZ_DECLARE)

namespace {

constexpr double plain_reach = 4;  // Without a range, plain numbers lie within this of zero.
constexpr int most_structured_elements = 20'000;
constexpr int most_elements_in_a_set = 100'000;

Tensor draw_whole_numbers(const Setting& setting, DType dtype, const Shape& shape, Draw& d) {
  // In place of floats, integers are also large enough to overflow when they are squared.
  const bool large = setting.parameter.kind == Signature::Kind::real && d.chance(0.3);
  const double reach = large ? 100 : plain_reach;
  const auto bound = [&](double stated, double otherwise) {
    return static_cast<int>(round_to(dtype, std::abs(stated) <= 1e9 ? stated : otherwise));
  };
  const int low = bound(std::ceil(setting.range.low), std::min(-reach, setting.range.high));
  const int high =
      std::max(low, bound(std::floor(setting.range.high), std::max<double>(reach, low)));
  Tensor tensor = d.integers(shape, low, high);
  tensor.dtype = dtype;
  return tensor;
}

Recipe within(Recipe recipe, DType dtype, Domain range) {
  using enum Recipe::Kind;
  if (dtype == DType::boolean) range = {std::max(range.low, 0.0), std::min(range.high, 1.0)};
  if (!is_float(dtype)) {
    const double low = std::isfinite(range.low) ? range.low : std::min(-plain_reach, range.high);
    const double high = std::isfinite(range.high) ? range.high : std::max(plain_reach, low);
    return {integer, recipe.seed, low, high - low + 1, dtype};
  }
  if (range.low <= -plain_reach && range.high >= plain_reach)
    return {recipe.kind == positive ? positive : normal, recipe.seed, 0, 1, dtype};
  // The part of the range that is nearest to 1, less its very edges.
  double low = std::max(range.low, std::min(-plain_reach, range.high - plain_reach));
  const double high = std::min(range.high, std::max(plain_reach, low + plain_reach));
  if (recipe.kind == positive && high > 0) low = std::max(low, 0.0);
  return {uniform, recipe.seed, low + (high - low) / 64, (high - low) * 31 / 32, dtype};
}

}  // namespace

Tensor ArgumentDomain::draw(const Setting& setting, DType dtype, const Shape& shape,
                            Draw& d) const {
  const Signature::Parameter& p = setting.parameter;
  const Domain& range = setting.range;
  if (shape.size() == 0) return {dtype, shape};
  Tensor tensor;
  if (dtype == DType::boolean && range.low < range.high) {
    tensor = d.mask(shape);
  } else if (!is_float(dtype)) {
    tensor = draw_whole_numbers(setting, dtype, shape, d);
  } else {
    d.dtype = dtype;
    tensor = d.reals(shape, range);
    if (p.turns && !p.role.complex) plant_hard_turns(tensor, range, d);
    if (ends_with_axes(p, 2) && !std::isfinite(range.low) && !std::isfinite(range.high))
      plant_degenerate_matrices(tensor, p.role.complex, d);
  }
  repair(setting, tensor);
  return tensor;
}

bool ArgumentDomain::contains(const Setting& setting, const Tensor& tensor) const {
  const auto inside = [&](double x) {
    return (x >= setting.range.low && x <= setting.range.high) || x == filler;
  };
  if (!std::ranges::all_of(tensor.data, inside)) return false;
  if (setting.parameter.is_plain) return true;
  Tensor repaired = tensor;
  repair(setting, repaired);
  return repaired.data == tensor.data;
}

std::shared_ptr<ArgumentDomain> read_domain(Clause& clause, Signature::Parameter& p) {
#define JACFUZZ_READER(name) read_##name,
  for (const auto read : {JACFUZZ_DOMAINS(JACFUZZ_READER)}) {
    if (auto domain = read(clause, p)) return domain;
  }
  return nullptr;
}

bool ends_with_axes(const Signature::Parameter& p, std::size_t count) {
  const auto axes = std::span(p.shape).first(p.shape.size() - (p.role.complex ? 1 : 0));
  return axes.size() >= count &&
         std::ranges::all_of(axes.last(count), [](const auto& a) { return a.group < 0; });
}

std::vector<std::span<double>> rows_of(Tensor& tensor) {
  const std::size_t length = tensor.shape.rank() > 0 ? tensor.shape.back() : 1;
  std::vector<std::span<double>> rows;
  for (std::size_t first = 0; first < tensor.data.size(); first += length)
    rows.push_back(std::span(tensor.data).subspan(first, length));
  return rows;
}

bool refill(Input& input, const Setting& setting, const Shape& shape) {
  const Signature::Parameter& p = setting.parameter;
  const DType dtype = input.tensor.dtype;
  Recipe recipe = input.recipe.value_or(Recipe{});
  // A recipe that is already within the range is kept, unless the range depends on the sizes.
  const bool stays = recipe.kind == Recipe::Kind::uniform && p.range.low.products.empty() &&
                     p.range.high.products.empty();
  input.recipe = stays ? recipe : within(recipe, dtype, setting.range);
  input.tensor = {dtype, shape, make_data(*input.recipe, dtype, shape)};
  if (p.is_plain && p.domain->contains(setting, input.tensor)) return true;
  if (shape.size() >
      (p.domain->set != Set::any ? most_structured_elements : most_elements_in_a_set))
    return false;
  Draw d(recipe.seed, DType::f64);
  d.flavour = Flavour::ordinary;
  input.tensor = p.domain->draw(setting, dtype, shape, d);
  return true;
}

}  // namespace jacfuzz
