// Second differences of a black box's own values.
#pragma once

#include "oracle/subject.h"

namespace jacfuzz {

class Curvature {
 public:
  explicit Curvature(Subject function);

  // Holds two nested modes against the curvature along one line. `inconclusive` unless both sides
  // and two steps show one curvature on several lines, and these make up a quadratic form.
  Verdict judge(const Nesting& nesting) const;

 private:
  double claimed(const Nesting& nesting, const Matrix& weights, bool wide) const;

  Subject function_;
  Matrix direction_;
  std::vector<double> along_;  // For each output; empty if not twice differentiable.
};

}  // namespace jacfuzz
