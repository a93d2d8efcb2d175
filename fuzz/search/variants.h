// JAX compiles, and TensorFlow traces, for each new shape, which costs as much as a hundred cases.
// So there, and wherever it is compiled, a case is followed by others that differ only in their
// values.
#pragma once

#include <optional>

#include "oracle/decide/verdict.h"

namespace jacfuzz {

class Variants {
 public:
  // A single function has the time for ever more variants of each shape.
  explicit Variants(bool growing = false) : growing_(growing) {}

  // Takes every case that was checked, variants too, and the time that it took.
  void note(const Case& c, Verdict verdict, double seconds);
  // The case to vary next, or null if it is time for a new one.
  const Case* next();

 private:
  bool growing_;
  int shapes_ = 0;
  std::optional<Case> original_;
  int left_ = 0;
  double seconds_left_ = 0;
};

}  // namespace jacfuzz
