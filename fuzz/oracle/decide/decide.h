// Decides a mismatch from the numbers that were measured about it. It calls no target.
#pragma once

#include <cmath>

#include "oracle/decide/tolerances.h"
#include "oracle/decide/verdict.h"

namespace jacfuzz {

struct Interval {
  double value = NAN;
  double radius = INFINITY;

  double distance(double x) const { return std::abs(x - value); }
  bool admits(double x) const { return distance(x) <= radius; }
};

enum class Smoothness : std::uint8_t {
  smooth,
  kink,  // The two sides have different slopes.
  jump,  // Or an infinite slope.
  edge,  // The function is not finite beside the point.
};

// What the line test found.
enum class LineResult : std::uint8_t {
  refutes,    // The value drifts away from the integral of the claim, or the claim is an outlier.
  has_steps,  // It does so only in jumps, and follows the claim between them.
  is_quantised,  // It does so only until a jump makes up for it, as where the function rounds
                 // inside.
  unresolved,
};

// One entry of a Jacobian. Each default stands for a measurement that has found no excuse.
struct Measured {
  Interval truth;
  double claim = NAN;
  double allowance = 0;  // For the usual rounding of a sound rule, and the user's tolerance.
  double scale = 0;      // The largest true slope among the entries around it.
  double largest_fitting = INFINITY;  // The largest derivative that the dtype can hold.

  // Bounds on how far a sound claim may be from the truth.
  double between_calls = 0;  // By noise in the values of identical calls.
  double kink = 0;           // By the slopes around the point, if they do not converge.
  double conditioning = 0;   // By the true slopes within a few roundings of the input.
  double rule_noise = 0;     // By the rule's own rounding.
  double lost_term = 0;      // By a term that a larger one absorbs.
  double range = 0;          // By an overflow or underflow inside the rule.

  bool rule_is_exact = false;                  // Without any rounding, the rule gives the truth.
  Smoothness smoothness = Smoothness::smooth;  // In all directions.
  bool same_function = true;  // The function is the same in f64, which gave the truth.
  LineResult line = LineResult::refutes;

  double error() const { return truth.distance(claim); }
  // Whether an error that rounding explains is worth a warning.
  bool is_notable() const {
    // A gradient that cancels to zero, as that of a bias before a norm does, has no scale of its
    // own.
    const double size = truth.admits(0) ? std::max(scale, 1.0) : scale;
    return error() > std::min(noise::slight * size, 10 * allowance + 1e-5 * scale);
  }
};

struct Decision {
  Verdict verdict;
  std::string_view excuse;  // The measurement that explains the mismatch, if any.
  std::string_view reason;
};

inline constexpr std::string_view another_function = "another_function";
inline constexpr std::string_view not_a_function =
    "the function is random or stateful: repeated calls give different values";

// A further measurement can only excuse, so a caller may stop at the first that does.
Decision decide(const Measured& measured);

// Whether two computations of the same numbers differ by more than another order of operations
// explains, if those have terms of the given size.
bool values_differ(std::span<const double> a, std::span<const double> b, DType dtype, double terms,
                   const Tolerance& stated);

}  // namespace jacfuzz
