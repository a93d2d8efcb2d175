// A charge as the defences see it, with the experiments that they share.
#pragma once

#include <map>
#include <tuple>

#include "oracle/effort.h"
#include "oracle/properties/grading.h"

namespace jacfuzz {

// What earlier hearings about the same point have found out, whatever their mode.
struct Precedents {
  std::map<std::tuple<Verdict, int, int>, bool> mixed_directions_bend;  // By verdict and entry.
  std::optional<bool> lacks_a_first_derivative;
};

class Hearing {
 public:
  Hearing(const Comparison& comparison, const Charge& charge, const Effort& effort,
          Precedents& precedents);

  const Comparison& comparison;
  const Reference& reference;
  const Subject& subject;
  const Charge& charge;
  const Effort& effort;
  Precedents& precedents;

  const int input;
  const int output;
  const Estimate& estimate;
  // The answer that is on trial: whether it is that of the rules in f64, the dtype to which it is
  // good, and how far it is off.
  const bool wide;
  const DType dtype;
  const double claimed;
  const double error;

  double truth() const { return estimate.best.value; }
  double scale() const { return comparison.scale(charge.row, charge.col); }
  // The charged entry as its mode gives it at each of these points; NaN if it fails there.
  std::vector<double> entry_at(const Matrix& points, bool in_f64) const;
  // What the narrow dtype adds to that entry where all float constants are scaled by a factor.
  // Zero if there are none.
  double rounding_with_constants_times(double factor) const;
  // As `entry_at`, where only the charged input moves, by each of these steps.
  std::vector<double> entry_along(std::span<const double> steps) const;
  // The central slopes of the charged entry on these steps, or one side's where the other jumps.
  std::vector<double> slopes_on(std::span<const double> steps) const;

  // Whether the charge is upheld beside the point, when these rows' inputs move, or all. Asked
  // once.
  bool recurs_beside(std::span<const int> rows = {});
  bool rests_on_a_neighbour() const { return recurs_beside_.value_or(false); }
  // Whether it is upheld where all magnitudes are near 1, those of constants too, with signs, zeros
  // and ties kept.
  bool recurs_when_tamed() const;
  // Whether the mode gives another answer when it is asked again.
  bool changes_on_repeating();

 private:
  std::vector<double> entry_of(const Subject& function, const Matrix& points, bool in_f64) const;

  std::optional<bool> recurs_beside_;
  std::optional<bool> changes_;
};

}  // namespace jacfuzz
