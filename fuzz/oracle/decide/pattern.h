// Says in words what a mistake in a tensor looks like.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "jacfuzz/tensor.h"
#include "target/matrix.h"

namespace jacfuzz {

// Sentences without their stops, such as "Only the last row of dx is wrong". The three lists are
// the tensor's elements, of which some are off by more than `allowed`.
std::vector<std::string> describe_mistake(const std::string& name, const Shape& shape,
                                          std::span<const double> got,
                                          std::span<const double> truth,
                                          std::span<const double> allowed);

// Of an input or a result, by the user's name for it.
struct Element {
  std::string name;
  std::vector<int> index;
  bool imaginary = false;
};

struct JacobianMistake {
  const Matrix& got;
  const Matrix& truth;  // NaN where it is undecided.
  const Matrix& allowed;
  std::vector<Element> columns;
  std::vector<Element> rows;  // Empty above the first order.
};

// One sentence without its stop, or none.
std::string describe_mistake(const JacobianMistake& mistake);

}  // namespace jacfuzz
