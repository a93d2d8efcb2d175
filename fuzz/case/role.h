// What an input's real numbers stand for, if that is more than a plain tensor.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "jacfuzz/tensor.h"

namespace jacfuzz {

// A target maps an input onto its set before the call, so only derivatives along the set count.
enum class Set : std::uint8_t {
  any,
  unit,      // Norm 1 along the last axis.
  rotation,  // In the last two axes.
  pose,      // A rotation and a translation, as a homogeneous matrix.
  simplex,   // Probabilities along the last axis.
  sparse,    // The zeros are not stored, and stay zero.
  // A signature's structures of these names are sets only beside an example.
  symmetric,
  lower,
  upper,
};

inline constexpr auto set_names = std::to_array<std::string_view>(
    {"any", "unit", "rotation", "pose", "simplex", "sparse", "symmetric", "lower", "upper"});

constexpr bool is_bounded(Set set) { return set > Set::any && set < Set::sparse; }
constexpr bool is_of_matrices(Set set) {
  return set == Set::rotation || set == Set::pose || set > Set::sparse;
}

struct Role {
  bool complex = false;  // A further last axis has the real and the imaginary parts.
  Set set = Set::any;
  bool weight = false;   // It replaces the module's weight of its name, and is no argument.
  bool tangent = false;  // Zeros, along which an argument of a C++ function moves.

  // So many last axes belong together.
  int own_axes() const;
  bool is_argument() const { return !weight && !tangent; }
  bool operator==(const Role&) const = default;
};

bool fits_its_shape(Role role, const Shape& shape);
// The number of consecutive elements that make one point of the set.
int point_length(Role role, const Shape& shape);
// Within the rounding of the dtype.
bool lies_in_its_set(Role role, const Tensor& tensor);
// To a nearby point of the set, where there is one.
void move_into_its_set(Role role, Tensor& tensor);

}  // namespace jacfuzz
