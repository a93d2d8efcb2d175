// Stored cases rely on these very numbers. So this uses no function of the maths library that may
// round otherwise elsewhere, and no generator that serves anything else.
#include "case/recipe.h"

#include <cmath>

namespace jacfuzz {
namespace {

std::uint64_t scrambled(std::uint64_t z) {
  z += 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31U);
}

double element_of(const Recipe& recipe, std::uint64_t bits) {
  const double uniform = (static_cast<double>(scrambled(bits) >> 12U) + 0.5) * 0x1p-52;
  if (recipe.kind == Recipe::Kind::uniform) return recipe.offset + recipe.scale * uniform;
  if (recipe.kind == Recipe::Kind::integer)
    return recipe.offset + std::floor(recipe.scale * uniform);
  // A sum of four uniform numbers of 16 bits, less its mean, over its standard deviation.
  double sum = uniform;
  for (; bits != 0; bits >>= 16U) sum += static_cast<double>(bits & 0xFFFFU);
  const double normal = (sum - 131070.5) / 37837;
  return recipe.offset +
         recipe.scale * (recipe.kind == Recipe::Kind::positive ? std::abs(normal) : normal);
}

void add_elements(const Recipe& recipe, const Shape& shape, int axis, std::uint64_t bits,
                  std::vector<double>& data) {
  if (axis == shape.rank()) {
    data.push_back(element_of(recipe, bits));
    return;
  }
  for (int index = 0; index < shape[axis]; ++index)
    add_elements(recipe, shape, axis + 1, scrambled(bits + index), data);
}

}  // namespace

std::vector<double> make_data(const Recipe& recipe, DType dtype, const Shape& shape) {
  std::vector<double> data;
  data.reserve(shape.size());
  if (shape.size() > 0) add_elements(recipe, shape, 0, scrambled(recipe.seed), data);
  round_to(recipe.rounded_to, data);
  round_to(dtype, data);
  return data;
}

}  // namespace jacfuzz
