#include "generate/large_input.h"

#include <algorithm>
#include <cmath>

#include "generate/operands.h"

namespace jacfuzz {
namespace {

constexpr int most_structured_elements = 20'000;
constexpr int most_elements_in_a_set = 100'000;
constexpr double plain_reach = 4;

Recipe within(Recipe recipe, DType dtype, Domain domain) {
  using enum Recipe::Kind;
  if (dtype == DType::boolean) domain = {0, 1};
  if (!is_float(dtype)) {
    const double low = std::isfinite(domain.low) ? domain.low : std::min(-plain_reach, domain.high);
    const double high = std::isfinite(domain.high) ? domain.high : std::max(plain_reach, low);
    return {integer, recipe.seed, low, high - low + 1, dtype};
  }
  if (domain.low <= -plain_reach && domain.high >= plain_reach)
    return {recipe.kind == positive ? positive : normal, recipe.seed, 0, 1, dtype};
  // The part of the range that is nearest to 1, less its very edges.
  double low = std::max(domain.low, std::min(-plain_reach, domain.high - plain_reach));
  const double high = std::min(domain.high, std::max(plain_reach, low + plain_reach));
  if (recipe.kind == positive && high > 0) low = std::max(low, 0.0);
  return {uniform, recipe.seed, low + (high - low) / 64, (high - low) * 31 / 32, dtype};
}

}  // namespace

bool refill(Input& input, const Signature::Parameter& p, const Extents& extents) {
  auto& [dtype, shape, data] = input.tensor;
  shape = full_shape(p, extents);
  Recipe recipe = input.recipe.value_or(Recipe{});
  // One that is already within a range is made anew only where sizes give that range.
  const bool stays = recipe.kind == Recipe::Kind::uniform && p.range.low.products.empty() &&
                     p.range.high.products.empty();
  if (!stays) recipe = within(recipe, dtype, p.range.domain(extents.sizes));
  input.recipe = recipe;
  data = make_data(recipe, dtype, shape);
  if (p.structure == Signature::Structure::none && p.role.set == Set::any &&
      operand_fits(p, input.tensor, extents))
    return true;
  if (shape.size() > (p.structure != Signature::Structure::none ? most_structured_elements
                                                                : most_elements_in_a_set))
    return false;
  Draw d(recipe.seed, DType::f64);
  d.flavour = Flavour::ordinary;
  input.tensor = draw_operand(p, DType(dtype), Shape(shape), extents, d);
  return true;
}

}  // namespace jacfuzz
