// Holds each entry of a comparison against its reference.
#pragma once

#include <array>
#include <optional>

#include "oracle/comparison.h"

namespace jacfuzz {

// An entry that looks like an error, and has yet to be cross-examined.
struct Charge {
  Mode mode;
  Verdict verdict;
  int row;
  int col;
  bool narrow_only = false;  // The same mode is right in f64.
  double weight = 0;         // The strongest charge of a mode stands for the rest.
};

struct Grades {
  std::vector<Charge> charges;  // For each mode at most one of each verdict, the graver first.
  std::array<bool, 2> imprecise{};
  bool kink = false;
  bool outside = false;
  bool overflows = false;  // A true entry does not fit the dtype.
  bool undecided = false;
  bool modes_differ = false;
};

Grades grade(const Comparison& comparison);

}  // namespace jacfuzz
