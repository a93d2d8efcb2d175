// Reads a derivative from the values of one output on a ladder of shrinking steps.
#pragma once

#include <vector>

#include "oracle/reference.h"

namespace jacfuzz {

// The rungs on one side of the point, coarsest first. On the left the steps are negative.
struct Side {
  std::vector<double> steps;
  std::vector<double> values;
};

struct Ladder {
  double centre;  // The value at the point.
  Side right;
  Side left;
  DType dtype;    // In which the values were computed.
  double hidden;  // The size of the intermediates that the output may hide.
  // Steps above this cannot convict, since structure hides below a coarse grid of floats.
  double informative_step;
  std::vector<double> elsewhere;  // Values away from the ladder.
};

Estimate read_slope(Ladder ladder);

}  // namespace jacfuzz
