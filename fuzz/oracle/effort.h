// How far one part of a judgement may go.
#pragma once

#include "oracle/oracle.h"

namespace jacfuzz {

struct Effort {
  Target* target;
  const JudgeOptions* options;
  bool thorough = true;       // As in JudgeOptions, which side checks need not be.
  bool costly_calls = false;  // As in TargetTraits.
  bool differences = true;    // Finite differences can judge the case.
  // The subject stands beside the point in question, or at a tamer one. Neither step is repeated.
  bool beside = false;
  bool tamed = false;

  bool at_the_point() const { return !beside && !tamed; }
  Effort quick() const {
    Effort effort = *this;
    effort.thorough = false;
    return effort;
  }
  Effort at_a_neighbour() const {
    Effort effort = quick();
    effort.beside = true;
    return effort;
  }
};

// The work in MPFR that proving an error may take, however little a first look was granted.
constexpr double seconds_for_a_likely_error(bool thorough) { return thorough ? 1.5 : 0.1; }

}  // namespace jacfuzz
