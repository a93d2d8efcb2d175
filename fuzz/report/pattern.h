// Says in words what a mistake in a Jacobian looks like.
#pragma once

#include <string>
#include <vector>

#include "target/matrix.h"

namespace jacfuzz {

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
  std::vector<double> point;
  std::vector<Element> columns;
  std::vector<Element> rows;  // Empty above the first order.
};

// One sentence without its stop, or none.
std::string describe_mistake(const JacobianMistake& mistake);

}  // namespace jacfuzz
