// Holds each entry of a comparison against its estimate.
#pragma once

#include <array>
#include <optional>

#include "oracle/properties/comparison.h"

namespace jacfuzz {

// An entry that looks like an error, and has yet to be heard.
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
  // For each mode, its worst entry that is off by no more than rounding can be.
  std::array<std::optional<Charge>, 2> imprecise;
  Modes undecided;
  bool kink = false;
  bool outside = false;
  bool overflows = false;  // A true entry does not fit the dtype.
  bool modes_differ = false;

  bool singular() const { return kink || outside || overflows; }
};

Grades grade(const Comparison& comparison);
// Of one entry alone.
Grades grade(const Comparison& comparison, int row, int col);

// The numbers of a charge.
Witness witness_of(const Comparison& comparison, const Charge& charge);

}  // namespace jacfuzz
