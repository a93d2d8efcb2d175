#include "oracle/properties/grading.h"

#include <algorithm>

#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

class Grader {
 public:
  explicit Grader(const Comparison& comparison)
      : comparison_(comparison),
        subject_(comparison.subject()),
        largest_fit_(noise::largest_fitting(comparison.reference().range())),
        // No derivative is owed where an input or a value is not finite.
        nonfinite_excused_(!subject_.finite_inputs() || !all_finite(subject_.value())) {}

  void grade_entry(int row, int col) {
    const Estimate& estimate = comparison_.estimates()(row, col);
    if (!estimate.smooth()) {
      note_singular(row, col);
    } else if (std::abs(estimate.best.value) <= largest_fit_) {
      for (const Mode mode : both_modes) {
        if (comparison_.has(mode)) grade_claim(mode, row, col);
      }
    } else if (comparison_.refined(row) || !disputed_by_any(row, col)) {
      grades_.overflows = true;
    } else {
      grades_.undecided = every_mode;
    }
  }

  Grades finish() {
    std::ranges::sort(grades_.charges, {},
                      [](const Charge& c) { return std::pair(c.verdict, c.mode); });
    return std::move(grades_);
  }

 private:
  bool disputed_by_any(int row, int col) const {
    return std::ranges::any_of(both_modes, [&](Mode mode) {
      return comparison_.has(mode) &&
             !comparison_.agrees(comparison_.working(mode, row, col), row, col, DType::f64);
    });
  }

  void note_singular(int row, int col) {
    if (!comparison_.refined(row)) {
      grades_.undecided = every_mode;
      return;
    }
    if (comparison_.estimates()(row, col).kind == Estimate::Kind::outside) {
      grades_.outside = true;
      return;
    }
    grades_.kink = true;
    if (!comparison_.has(Mode::reverse) || !comparison_.has(Mode::forward)) return;
    const double reverse = comparison_.native(Mode::reverse, row, col);
    const double forward = comparison_.native(Mode::forward, row, col);
    const double slack = noise::resolution(comparison_.native_dtype()) *
                         std::max(std::abs(reverse), std::abs(forward));
    if (std::isfinite(reverse) != std::isfinite(forward) || std::abs(reverse - forward) > slack) {
      grades_.modes_differ = true;
    }
  }

  void grade_claim(Mode mode, int row, int col) {
    const Estimate& estimate = comparison_.estimates()(row, col);
    const double native = comparison_.native(mode, row, col);
    const double working = comparison_.working(mode, row, col);
    const bool confirmed = comparison_.agrees(working, row, col, comparison_.working_dtype(mode));
    if (confirmed && native == working && !estimate.vague) return;
    if (!std::isfinite(native) && nonfinite_excused_) return;
    const Charge charge{mode, Verdict::wrong_gradient, row, col,
                        confirmed && comparison_.widened(mode)};
    // An infinity that only stands for a finite mismatch in f64 is graded as that mismatch.
    const bool too_large_to_hold = !confirmed && std::isinf(native) && std::isfinite(working) &&
                                   std::abs(working) > subject_.range().max;
    if (estimate.vague || (!confirmed && !comparison_.refined(row))) {
      grades_.undecided[mode] = true;
    } else if (!std::isfinite(native) && !too_large_to_hold) {
      press({mode, Verdict::nonfinite_gradient, row, col, charge.narrow_only});
    } else if (confirmed) {
      grade_narrow(charge);
    } else if (comparison_.has_exact_rules()) {
      grade_exactly(charge);
    } else {
      grade_by_differences(charge);
    }
  }

  bool native_agrees(const Charge& charge) const {
    return comparison_.native_agrees(charge.mode, charge.row, charge.col);
  }

  // The formula is right in f64. Only a black box can have another one for a narrow dtype.
  void grade_narrow(const Charge& charge) {
    if (native_agrees(charge)) return;
    const Reading& best = comparison_.estimates()(charge.row, charge.col).best;
    const double error = best.distance(comparison_.native(charge.mode, charge.row, charge.col));
    const double scale = comparison_.scale(charge.row, charge.col);
    const DType dtype = comparison_.native_dtype();
    const double tolerated = noise::allowances_of_a_warning(dtype) *
                             std::max(comparison_.allowance(charge.row, charge.col, dtype),
                                      noise::resolution(dtype) * scale);
    if (!comparison_.has_exact_rules() && error > tolerated + noise::margin * best.bound) {
      press(charge);
    } else {
      lose_precision(charge);
    }
  }

  void grade_exactly(const Charge& charge) {
    if (comparison_.exactly_wrong(charge.mode, charge.row, charge.col)) {
      press(charge);
    } else if (native_agrees(charge)) {
      return;
    } else if (comparison_.exactly_right(charge.mode, charge.row, charge.col)) {
      lose_precision(charge);
    } else {
      grades_.undecided[charge.mode] = true;
    }
  }

  // Acquits on the measured noise, and convicts only on what hidden intermediates could add to it.
  void grade_by_differences(const Charge& charge) {
    const auto [mode, verdict, row, col, narrow_only, weight] = charge;
    const Estimate& estimate = comparison_.estimates()(row, col);
    const Reading& cautious = estimate.cautious;
    const DType dtype = comparison_.working_dtype(mode);
    const double claimed = comparison_.working(mode, row, col);
    // What runs in f64 may be another rule, which the user never calls.
    if (native_agrees(charge) && !comparison_.agrees(claimed, row, col, comparison_.native_dtype()))
      return;
    const double allowance = comparison_.allowance(row, col, dtype);
    if (comparison_.widened(mode) && native_agrees(charge) &&
        estimate.best.distance(claimed) < noise::only_in_f64 * comparison_.scale(row, col))
      return;
    if (cautious.distance(claimed) <= cautious.bound + allowance &&
        cautious.bound < noise::sharp / noise::margin * std::abs(claimed))
      return;

    const double error = estimate.best.distance(claimed);
    const bool measured = error > noise::margin * estimate.best.bound &&
                          error > estimate.small_step_bound && !estimate.rival.admits(claimed);
    const double scale = comparison_.scale(row, col);
    // On a tiny slope any hidden intermediate would outweigh even a flipped sign.
    const bool gross = dtype == DType::f64 && scale < 1 && error > noise::gross * scale;
    if (measured && error <= inaccuracy(charge, gross)) {
      if (!native_agrees(charge)) lose_precision(charge);
    } else if (measured && (gross || std::min(error, cautious.distance(claimed)) >
                                         noise::margin * cautious.bound)) {
      press(charge);
    } else {
      grades_.undecided[mode] = true;
    }
  }

  // The error that is at most a loss of precision.
  double inaccuracy(const Charge& charge, bool gross) const {
    const DType dtype = comparison_.working_dtype(charge.mode);
    const Reading& best = comparison_.estimates()(charge.row, charge.col).best;
    // Terms that cancel to zero do not show in the Jacobian, and are taken to be as large as the
    // inputs.
    const bool cancels = best.admits(0) && subject_.largest_input() < noise::largest_unsaturated;
    const double terms =
        std::max(comparison_.scale(charge.row, charge.col), cancels ? subject_.largest_input() : 0);
    const double usual = noise::allowances_of_a_warning(dtype) *
                             comparison_.allowance(charge.row, charge.col, dtype) +
                         noise::single_precision * terms;
    // The terms of a higher derivative are those of the rule below it, which no value shows.
    const double unseen = subject_.order() > 1 ? noise::inherited(dtype) : 0;
    if (dtype != DType::f64) return usual + unseen + noise::epsilon(dtype) * comparison_.largest();
    if (gross) return usual;
    return std::max(usual, noise::of_large_terms(subject_, dtype,
                                                 std::max(comparison_.hidden(charge.col), terms)));
  }

  bool smooth_output(int col) const {
    for (int row = 0; row < comparison_.block().rows(); ++row) {
      if (!comparison_.estimates()(row, col).smooth()) return false;
    }
    return true;
  }

  void lose_precision(Charge charge) {
    std::optional<Charge>& worst = grades_.imprecise[static_cast<int>(charge.mode)];
    const Reading& best = comparison_.estimates()(charge.row, charge.col).best;
    charge.weight = best.distance(comparison_.native(charge.mode, charge.row, charge.col));
    if ((!worst || worst->weight < charge.weight) && smooth_output(charge.col)) worst = charge;
  }

  void press(Charge charge) {
    // The best witness is a large entry of an output without a kink, which is wrong in any dtype.
    const Reading& best = comparison_.estimates()(charge.row, charge.col).best;
    const bool visible = !native_agrees(charge);
    const double error =
        best.distance(visible ? comparison_.native(charge.mode, charge.row, charge.col)
                              : comparison_.working(charge.mode, charge.row, charge.col));
    const double share =
        std::isfinite(error) ? error / (error + best.bound + comparison_.largest()) : 1;
    charge.weight = share + (charge.narrow_only ? 0 : 1) + (smooth_output(charge.col) ? 2 : 0) +
                    (visible ? 4 : 0);
    const auto rival = std::ranges::find_if(grades_.charges, [&](const Charge& other) {
      return other.mode == charge.mode && other.verdict == charge.verdict;
    });
    if (rival == grades_.charges.end()) {
      grades_.charges.push_back(charge);
    } else if (rival->weight < charge.weight) {
      *rival = charge;
    }
  }

  const Comparison& comparison_;
  const Subject& subject_;
  double largest_fit_;
  bool nonfinite_excused_;
  Grades grades_;
};

}  // namespace

Grades grade(const Comparison& comparison) {
  Grader grader(comparison);
  for (int row = 0; row < comparison.block().rows(); ++row) {
    for (int col = 0; col < comparison.block().cols(); ++col) grader.grade_entry(row, col);
  }
  return grader.finish();
}

Grades grade(const Comparison& comparison, int row, int col) {
  Grader grader(comparison);
  grader.grade_entry(row, col);
  return grader.finish();
}

Witness witness_of(const Comparison& comparison, const Charge& charge) {
  const auto [mode, verdict, row, col, narrow_only, weight] = charge;
  const Estimate& estimate = comparison.estimates()(row, col);
  const bool in_f64 = comparison.widened(mode) && comparison.native_agrees(mode, row, col);
  const double truth = estimate.best.admits(0) ? 0 : estimate.best.value;
  return {mode,
          comparison.block().outputs[col],
          comparison.subject().followers(comparison.block().inputs[row]),
          in_f64 ? comparison.working(mode, row, col) : comparison.native(mode, row, col),
          estimate.smooth() ? truth : NAN,
          in_f64};
}

}  // namespace jacfuzz
