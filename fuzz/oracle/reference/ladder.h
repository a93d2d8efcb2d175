// The values of a black box on shrinking steps to both sides of the point.
#pragma once

#include <functional>
#include <vector>

#include "oracle/reference/reference.h"

namespace jacfuzz {

// The rungs on one side of the point, coarsest first. On the left the steps are negative.
struct Side {
  std::vector<double> steps;
  std::vector<double> values;
};

// Of one output.
struct Ladder {
  double centre = 0;  // The value at the point.
  Side right;
  Side left;
};

// The room that a direction has, in multiples of itself.
struct Extent {
  double unit = INFINITY;  // The step that is as large as what it moves, or as 1.
  double bottom = 0;       // A few units in the last place; 0 if only zeros move.
  double anchor = 0;       // The step that is as large as what it moves.
  double largest = 0;      // Of the moved inputs.
  int moved = 0;
  int lead = 0;  // One of them.
};

// How a reference climbs down a ladder.
struct Descent {
  std::function<std::vector<double>(const Extent&)> steps;  // Coarsest first.
  // `col` counts the outputs that were asked for.
  std::function<Estimate(const Ladder&, const Extent&, int col)> read;
};

Estimates descend(const Reference& reference, const Matrix& directions,
                  std::span<const int> outputs, const Descent& descent);

// Adds steps, each `ratio` times smaller than the last, from at most `from` down to `to`.
void add_steps(std::vector<double>& steps, double from, double to, double ratio);

}  // namespace jacfuzz
