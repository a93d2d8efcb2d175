// The line test. A derivative must integrate to the change in value, so moving one input shows a
// wrong one without small steps and without f64.
#pragma once

#include "oracle/measure/reference.h"

namespace jacfuzz {

struct LineQuestion {
  Partial partial;
  Estimate truth;
  double claim;
  double allowance;           // The error that a sound claim may have.
  bool has_no_steps = false;  // The values are known to have the slope of a smooth function.
};

// For a finite claim that differs from the truth.
LineResult test_along_the_line(const Reference& reference, const LineQuestion& question);

}  // namespace jacfuzz
