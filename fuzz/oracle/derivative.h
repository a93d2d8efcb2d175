// Judges the first derivative of a subject in both modes.
#pragma once

#include "oracle/oracle.h"
#include "oracle/subject.h"

namespace jacfuzz {

struct Effort {
  const JudgeOptions* options;
  bool slow = false;        // The target's calls are costly.
  bool differences = true;  // Finite differences can judge the case.
  // The subject is itself a neighbour of the point in question, and has none of its own.
  bool nearby = false;

  bool thorough() const { return options->thorough; }
};

Judgement judge_derivative(const Subject& subject, const Effort& effort);

// Whether a Jacobian is small enough to be taken whole.
bool fits_whole(const Subject& subject);

// The point moved a little in these inputs, by different amounts so that ties break.
std::vector<double> beside(std::span<const double> point, DType dtype, Random random,
                           std::span<const int> inputs = {});

}  // namespace jacfuzz
