// What is special about the values of a case's inputs.
#pragma once

#include <span>
#include <vector>

#include "case/case.h"

namespace jacfuzz {

// The positions in the case's point of the zeros of each rotation that has nothing but 0, 1 and -1,
// and of the zeros of its tangent.
std::vector<int> zeros_at_an_identity(const Case& c);

struct Mirrored {
  int upper;
  int lower;
};
// The mirrored elements of a stack of symmetric matrices; none for other tensors.
std::vector<Mirrored> mirrored_pairs(const Shape& shape, std::span<const double> data);

}  // namespace jacfuzz
