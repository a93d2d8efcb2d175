// Says in words what a mistake in a tensor looks like.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "oracle/blame/evidence.h"

namespace jacfuzz {

// Sentences without their stops, such as "Only the last row of dx is wrong". The three lists are
// the tensor's elements, of which some are off by more than `allowed`.
std::vector<std::string> describe_mistake(const std::string& name, const Shape& shape,
                                          std::span<const double> got,
                                          std::span<const double> truth,
                                          std::span<const double> allowed);

struct JacobianMistake {
  const Matrix& got;
  const Matrix& truth;  // NaN where it is undecided.
  const Matrix& allowed;
  std::vector<Mismatch::Element> columns;
  std::vector<Mismatch::Element> rows;  // Empty above the first order.
};

// One sentence without its stop, or none.
std::string describe_mistake(const JacobianMistake& mistake);

}  // namespace jacfuzz
