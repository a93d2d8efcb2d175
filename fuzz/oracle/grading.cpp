#include "oracle/grading.h"

#include <algorithm>

namespace jacfuzz {
namespace {

constexpr double margin = 10;  // How far beyond its bound a reading must be missed.

class Grader {
 public:
  explicit Grader(const Comparison& comparison)
      : comparison_(comparison),
        subject_(comparison.subject()),
        largest_fit_(subject_.range().max / 16),
        // No derivative is owed where an input or a value is not finite.
        nonfinite_excused_(!subject_.finite_inputs() || !all_finite(subject_.value())) {}

  Grades run() {
    for (int row = 0; row < comparison_.block().rows(); ++row) {
      for (int col = 0; col < comparison_.block().cols(); ++col) grade_entry(row, col);
    }
    std::ranges::sort(grades_.charges, {}, &Charge::verdict);
    return grades_;
  }

 private:
  void grade_entry(int row, int col) {
    const Estimate& estimate = comparison_.reference()(row, col);
    if (!estimate.smooth()) {
      note_singular(row, col);
    } else if (std::abs(estimate.best.value) > largest_fit_) {
      (comparison_.refined(row) || !disputed_by_any(row, col) ? grades_.overflows
                                                              : grades_.undecided) = true;
    } else {
      for (const Mode mode : both_modes) {
        if (comparison_.has(mode)) grade_claim(mode, row, col);
      }
    }
  }

  bool disputed_by_any(int row, int col) const {
    return std::ranges::any_of(both_modes, [&](Mode mode) {
      return comparison_.has(mode) &&
             !comparison_.agrees(comparison_.working(mode, row, col), row, col, DType::f64);
    });
  }

  void note_singular(int row, int col) {
    if (!comparison_.refined(row)) {
      grades_.undecided = true;
      return;
    }
    if (comparison_.reference()(row, col).kind == Estimate::Kind::outside) {
      grades_.outside = true;
      return;
    }
    grades_.kink = true;
    if (!comparison_.has(Mode::reverse) || !comparison_.has(Mode::forward)) return;
    const double reverse = comparison_.native(Mode::reverse, row, col);
    const double forward = comparison_.native(Mode::forward, row, col);
    const double slack =
        relative_tolerance(subject_.dtype()) * std::max(std::abs(reverse), std::abs(forward));
    if (std::isfinite(reverse) != std::isfinite(forward) || std::abs(reverse - forward) > slack) {
      grades_.modes_differ = true;
    }
  }

  void grade_claim(Mode mode, int row, int col) {
    const Estimate& estimate = comparison_.reference()(row, col);
    const double native = comparison_.native(mode, row, col);
    const double working = comparison_.working(mode, row, col);
    const bool confirmed = comparison_.agrees(working, row, col, comparison_.working_dtype(mode));
    const Charge charge{mode, Verdict::wrong_gradient, row, col, confirmed};
    if (confirmed && native == working && !estimate.vague) return;
    if (!std::isfinite(native) && nonfinite_excused_) return;
    if (estimate.vague && on_the_stairs(estimate, working)) return;
    // An infinity that only stands for a finite mismatch in f64 is graded as that mismatch.
    const bool too_large_to_hold = !confirmed && std::isinf(native) && std::isfinite(working) &&
                                   std::abs(working) > subject_.range().max;
    if (estimate.vague || (!confirmed && !comparison_.refined(row))) {
      grades_.undecided = true;
    } else if (!std::isfinite(native) && !too_large_to_hold) {
      grade_nonfinite(charge);
    } else if (confirmed) {
      grade_narrow(charge);
    } else if (subject_.exact() != nullptr) {
      grade_exactly(charge);
    } else {
      grade_on_ladder(charge);
    }
  }

  void grade_nonfinite(Charge charge) {
    // A higher derivative passes through the ops of a rule, where it may overflow on its way.
    if (subject_.exact() != nullptr && subject_.order() > 1 &&
        (charge.narrow_only || comparison_.exactly_right(charge.mode, charge.row, charge.col))) {
      lose_precision(charge);
      return;
    }
    // A slope that no step resolves may really be too large for the dtype.
    if (comparison_.reference()(charge.row, charge.col).all_noise) {
      grades_.undecided = true;
      return;
    }
    if (may_overflow_unseen(charge)) {
      grades_.overflows = true;
      return;
    }
    charge.verdict = Verdict::nonfinite_gradient;
    press(charge, 1);
  }

  // Even a slope that overflows moves a huge value by less than its rounding, over a step as small
  // as a tiny input.
  bool may_overflow_unseen(const Charge& charge) const {
    const Reading& best = comparison_.reference()(charge.row, charge.col).best;
    const double x = std::abs(subject_.point()[comparison_.block().inputs[charge.row]]);
    const double y = std::abs(subject_.value()[comparison_.block().outputs[charge.col]]);
    return std::isinf(comparison_.native(charge.mode, charge.row, charge.col)) && x > 0 &&
           best.bound > std::abs(best.value) && limits(DType::f64).epsilon * y > largest_fit_ * x;
  }

  bool native_agrees(const Charge& charge) const {
    return comparison_.agrees(comparison_.native(charge.mode, charge.row, charge.col), charge.row,
                              charge.col, subject_.dtype());
  }

  // The formula is right in f64.
  void grade_narrow(const Charge& charge) {
    if (native_agrees(charge)) return;
    const Reading& best = comparison_.reference()(charge.row, charge.col).best;
    const double claimed = comparison_.native(charge.mode, charge.row, charge.col);
    const double error = best.distance(claimed);
    const bool large = error > relative_tolerance(subject_.dtype()) * 2 *
                                   comparison_.scale(charge.row, charge.col) &&
                       error > explained_by_rounding(charge, subject_.dtype()) / 4;
    if (large && subject_.exact() == nullptr) {
      press(charge, error);
    } else {
      lose_precision(charge);
    }
  }

  void grade_exactly(const Charge& charge) {
    if (comparison_.exactly_wrong(charge.mode, charge.row, charge.col)) {
      press(charge, 1);
    } else if (native_agrees(charge)) {
      return;
    } else if (comparison_.exactly_right(charge.mode, charge.row, charge.col)) {
      lose_precision(charge);
    } else {
      grades_.undecided = true;
    }
  }

  static bool on_the_stairs(const Estimate& estimate, double claimed) {
    return estimate.coarse.distance(claimed) <= 3 * estimate.coarse.bound;
  }

  void grade_on_ladder(const Charge& charge) {
    const Estimate& estimate = comparison_.reference()(charge.row, charge.col);
    const Reading& cautious = estimate.cautious;
    const DType dtype = comparison_.working_dtype(charge.mode);
    const double claimed = comparison_.working(charge.mode, charge.row, charge.col);
    if (!std::isfinite(claimed)) {
      if (!native_agrees(charge)) grades_.undecided = true;
      return;
    }
    const double allowance = comparison_.allowance(charge.row, charge.col, dtype);
    const double error = estimate.best.distance(claimed);
    const bool cautiously_right = cautious.distance(claimed) <= cautious.bound + allowance &&
                                  cautious.bound < 0.1 * std::abs(claimed);
    if (error <= 3 * estimate.best.bound + allowance || cautiously_right ||
        on_the_stairs(estimate, claimed))
      return;
    // Rounding does not turn a well-measured slope into its exact opposite.
    const bool flipped =
        std::abs(claimed + estimate.best.value) + estimate.best.bound < 1e-4 * std::abs(claimed);
    // Kernels are often good to single precision only. Terms that cancel to zero do not show in the
    // Jacobian, and are taken to be as large as the inputs, if those are ordinary.
    const bool vanishes = std::abs(estimate.best.value) <= estimate.best.bound;
    const double cancelled =
        vanishes && subject_.largest_input() < 30 ? subject_.largest_input() : 0;
    const double inaccuracy =
        4 * allowance + 4e-7 * std::max(comparison_.scale(charge.row, charge.col), cancelled);
    const bool measured = error > margin * estimate.best.bound && error > estimate.small_step_bound;
    if (measured && !flipped &&
        error <= std::max(inaccuracy, explained_by_rounding(charge, dtype))) {
      lose_precision(charge);
    } else if (measured &&
               (flipped || std::min(error, cautious.distance(claimed)) > margin * cautious.bound)) {
      press(charge, error / (comparison_.scale(charge.row, charge.col) + error));
    } else {
      grades_.undecided = true;
    }
  }

  // The error of a right formula whose terms are as large as the case suggests they could be.
  double explained_by_rounding(const Charge& charge, DType dtype) const {
    const double epsilon = limits(dtype).epsilon;
    double terms = std::max(comparison_.hidden(comparison_.block().outputs[charge.col]),
                            comparison_.scale(charge.row, charge.col));
    if (subject_.order() > 1) terms *= terms;
    const double reciprocal = std::pow(1 / subject_.smallest_input(), subject_.order());
    return 64 * epsilon * std::max(terms, std::min(reciprocal, 1 / std::sqrt(epsilon)));
  }

  bool smooth_output(int col) const {
    for (int row = 0; row < comparison_.block().rows(); ++row) {
      if (!comparison_.reference()(row, col).smooth()) return false;
    }
    return true;
  }

  void lose_precision(const Charge& charge) {
    bool& imprecise = grades_.imprecise[static_cast<int>(charge.mode)];
    imprecise = imprecise || smooth_output(charge.col);
  }

  void press(Charge charge, double weight) {
    // An output without a kink makes the better witness.
    charge.weight =
        weight / (1 + weight) + (smooth_output(charge.col) ? 2 : 0) + (charge.narrow_only ? 0 : 1);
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

Grades grade(const Comparison& comparison) { return Grader(comparison).run(); }

}  // namespace jacfuzz
