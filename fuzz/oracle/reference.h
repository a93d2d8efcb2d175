// The true derivative as finite differences show it, untouched by any derivative rule.
#pragma once

#include <cmath>
#include <optional>

#include "oracle/claim.h"

namespace jacfuzz {

struct Reading {
  double value = NAN;
  double bound = INFINITY;  // Of its error.

  double distance(double claim) const { return std::abs(claim - value); }
};

struct Estimate {
  enum class Kind : std::uint8_t {
    smooth,
    kink,     // The two sides have different slopes.
    jump,     // Or an infinite slope.
    outside,  // The function is not finite beside the point.
  };

  Reading best;
  Reading cautious;  // A ladder's, allowing for large hidden intermediates.
  Reading coarse;    // A ladder's, above the staircase of a function that rounds inside.
  // Structure hides below a coarse grid of floats, so only what a small step shows can convict.
  double small_step_bound = 0;
  double gap = 0;  // Between the two sides of a central difference.
  Kind kind = Kind::smooth;
  bool vague = false;      // The slopes never settled.
  bool all_noise = false;  // The finest steps move the value about as far as any do.

  bool smooth() const { return kind == Kind::smooth; }
};

// A row for each direction, and a column for each of the outputs asked for.
using Reference = Grid<Estimate>;

// The cheap tier: one central difference for each input. What it takes for a kink is a suspicion.
// A `fine` step is far smaller, and in proportion to a tiny input.
// Without `wide` it computes in the case's own dtypes. Empty if the target cannot.
std::optional<Reference> central_differences(const Subject& subject, const Block& block, bool wide,
                                             bool fine = false);

// How finely MPFR takes a difference.
struct ExactPlan {
  int bits;
  int step_bits;
  double floor;  // The absolute error of a slope.

  // Resolves slopes down to `smallest`, for a function with intermediates up to 2^±exponent.
  static ExactPlan resolving(int exponent, double smallest);
  ExactPlan finer() const;
};
Reference exact_differences(const Subject& subject, const Matrix& directions,
                            std::span<const int> outputs, const ExactPlan& plan);

// For a black box. `hidden` is the size of the intermediates that each output may hide.
Reference ladder_differences(const Subject& subject, const Matrix& directions,
                             std::span<const int> outputs, std::span<const double> hidden,
                             bool wide);

}  // namespace jacfuzz
