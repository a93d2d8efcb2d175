// A large input as a few numbers, from which it is made again bit for bit.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "jacfuzz/tensor.h"

namespace jacfuzz {

// Each element is `offset + scale * u`, with u by the kind.
struct Recipe {
  enum class Kind : std::uint8_t {
    normal,    // About a standard normal, within 3.5 of zero.
    positive,  // The magnitude of that.
    uniform,   // In (0, 1).
    integer,   // As `uniform`, and the product is rounded down.
  };

  Kind kind = Kind::normal;
  std::uint32_t seed = 0;
  double offset = 0;
  double scale = 1;
  DType rounded_to = DType::f64;
};

inline constexpr auto recipe_kinds =
    std::to_array<std::string_view>({"normal", "positive", "uniform", "integer"});

// An element follows from its index and not from the shape, so a shorter axis keeps its values.
std::vector<double> make_data(const Recipe& recipe, DType dtype, const Shape& shape);

}  // namespace jacfuzz
