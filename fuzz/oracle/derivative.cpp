#include "oracle/derivative.h"

#include <algorithm>
#include <map>

#include "jacfuzz/big_float.h"
#include "oracle/combine.h"
#include "oracle/curvature.h"
#include "oracle/defences.h"
#include "oracle/evidence.h"
#include "oracle/screen.h"
#include "oracle/seeds.h"
#include "oracle/values.h"

namespace jacfuzz {
namespace {

constexpr int longest_whole_side = 128;
constexpr int longest_unscreened_side = 24;  // In a campaign on a fast target.
constexpr int neighbour_purpose = 20;

// Judges one block of the Jacobian.
class Trial {
 public:
  Trial(const Subject& subject, Block block, const Effort& effort)
      : subject_(subject), effort_(effort), comparison_(subject, std::move(block)) {}

  Judgement run() {
    if (!hear_modes()) return std::move(total_);
    if (!effort_.differences) {
      compare_modes();
    } else if (comparison_.take_differences()) {
      weigh();
    } else {
      combine(total_, inconclusive("the function cannot be evaluated beside the input"));
    }
    for (Judgement& exception : exceptions_) combine(total_, std::move(exception));
    return std::move(total_);
  }

 private:
  // Returns whether the reference is needed.
  bool hear_modes() {
    for (const Mode mode : both_modes) {
      Answer answer = claim(subject_, mode, comparison_.block());
      Judgement judgement = usable(answer) ? Judgement{} : failure_of(subject_, mode, answer);
      if (answer.status == Status::ok && primal_differs(subject_, answer))
        judgement = judge_primal(subject_, mode);
      if (judgement.verdict == Verdict::ok && usable(answer)) {
        comparison_.enter(mode, std::move(answer.results));
      } else if (judgement.verdict != Verdict::exception) {
        combine(total_, std::move(judgement));
      } else if (subject_.finite_inputs() && all_finite(subject_.value())) {
        exceptions_.push_back(std::move(judgement));
      }
    }
    return comparison_.has(Mode::reverse) || comparison_.has(Mode::forward) || !exceptions_.empty();
  }

  void weigh() {
    std::vector<int> rows = comparison_.unsettled_rows(effort_.thorough());
    if (!rows.empty() && !effort_.thorough() && subject_.exact() != nullptr) {
      comparison_.retake(rows);
      rows = comparison_.unsettled_rows(false);
    }
    if (!rows.empty() && !subject_.repeatable(effort_.thorough() ? repeats_before_convicting : 1)) {
      combine(total_, not_repeatable());
      return;
    }
    // A campaign first settles the most urgent rows, which usually tell what the case is.
    const std::size_t first =
        effort_.thorough() ? rows.size() : std::min<std::size_t>(rows.size(), effort_.slow ? 1 : 2);
    comparison_.refine(std::span(rows).first(first), effort_.thorough());
    Grades grades = grade(comparison_);
    std::optional<math::BigFloat::Budget> budget;
    if (!grades.charges.empty()) budget.emplace(seconds_for_a_likely_error(effort_.thorough()));
    const bool explained = grades.kink || grades.outside || grades.overflows ||
                           grades.imprecise[0] || grades.imprecise[1];
    bool all_settled = first == rows.size();
    if (!all_settled && (!grades.charges.empty() || (!explained && !effort_.slow))) {
      comparison_.refine(std::span(rows).subspan(first), false);
      grades = grade(comparison_);
      all_settled = true;
    }
    if (!grades.charges.empty() || grades.outside) {
      join_symmetric_entries(comparison_);
      grades = grade(comparison_);
    }
    grades.undecided = grades.undecided || !all_settled;
    conclude(grades);
  }

  void conclude(const Grades& grades) {
    Judgement point{.modes_differ = grades.modes_differ};
    if (grades.kink) {
      point.verdict = Verdict::kink;
    } else if (grades.outside || grades.overflows) {
      point.verdict = Verdict::out_of_domain;
      point.detail = grades.outside ? "the function is not finite beside the input"
                                    : "the derivative is too large for the dtype";
    } else if (grades.undecided) {
      point = inconclusive("finite differences cannot confirm or refute the modes");
    }
    if (grades.kink || grades.outside) excuse_exceptions();
    const bool smooth = point.verdict == Verdict::ok;
    combine(total_, std::move(point));

    Modes convicted;
    for (const Charge& charge : grades.charges) {
      if (convicted[charge.mode] ||
          (grades.overflows && charge.verdict == Verdict::nonfinite_gradient))
        continue;
      Judgement judgement = cross_examine(charge);
      convicted[charge.mode] = is_error(judgement.verdict);
      combine(total_, std::move(judgement));
    }
    if (needs_curvature(smooth)) {
      const Curvature curvature(subject_.underived());
      for (const Mode mode : both_modes) {
        if (!comparison_.has(mode) || convicted[mode]) continue;
        const Verdict verdict = curvature.judge(subject_.nesting(mode));
        if (is_error(verdict) && !lacks_a_first_derivative())
          combine(total_, against(subject_, mode, verdict));
      }
    }
    for (const Mode mode : both_modes) {
      if (grades.imprecise[static_cast<int>(mode)]) {
        combine(total_, against(subject_, mode, Verdict::precision_loss));
      } else if (smooth && grades.charges.empty() && comparison_.has(mode) &&
                 subject_.finite_inputs() && all_finite(subject_.value())) {
        combine(total_,
                judge_linearity(subject_, mode,
                                comparison_.block().whole ? &comparison_.native(mode) : nullptr));
      }
    }
  }

  // Beside a removable singularity the target's first derivative may be noise, or wrong, and so no
  // reference for its second.
  bool needs_curvature(bool smooth) const {
    const auto stepped = [](const Estimate& estimate) {
      return std::isfinite(estimate.coarse.value);
    };
    return subject_.order() == 2 && subject_.exact() == nullptr && comparison_.wide() &&
           subject_.finite_inputs() &&
           (!smooth || std::ranges::any_of(comparison_.reference().data, stepped));
  }

  // A mode may refuse a point where no derivative exists.
  void excuse_exceptions() {
    std::erase_if(exceptions_, [&](const Judgement& exception) {
      const Mode mode = exception.modes.reverse ? Mode::reverse : Mode::forward;
      return !persists(beside_rows({}), mode);
    });
  }

  Judgement cross_examine(const Charge& charge) {
    if (!subject_.repeatable(repeats_before_convicting)) return not_repeatable();
    const std::vector<int> singular = singular_rows(comparison_, charge);
    const bool rough = !singular.empty() || hides_a_kink(charge);
    if (rough && !persists(beside_rows(singular), charge.mode)) {
      // Singular entries have given the point its verdict already.
      return {.verdict = singular.empty() ? Verdict::kink : Verdict::ok};
    }
    if (lacks_a_first_derivative()) return {.verdict = Verdict::kink};
    if (charge.verdict == Verdict::nonfinite_gradient) {
      if (charge.narrow_only && rounds_onto_an_edge(subject_)) {
        return {.verdict = Verdict::out_of_domain,
                .detail = "the function is not finite beside the input"};
      }
    } else if (subject_.exact() == nullptr &&
               (comes_from_rounding(comparison_, charge) || needs_extremes(charge))) {
      return against(subject_, charge.mode, Verdict::precision_loss);
    } else if (subject_.exact() == nullptr &&
               (coarse_steps_side_with_the_mode(comparison_, charge) ||
                bends_below_the_noise(comparison_, charge))) {
      return inconclusive("the function rounds inside");
    }
    Judgement conviction = against(subject_, charge.mode, charge.verdict);
    conviction.by_a_neighbour = rough;
    return conviction;
  }

  // Every partial derivative may have passed where a mixed direction does not, as with the
  // eigenvalues of a zero matrix.
  bool lacks_a_first_derivative() const {
    if (subject_.order() == 1 || subject_.exact() != nullptr) return false;
    const Subject function = subject_.underived();
    const Screening screening =
        screen(function, {0, function.inputs()}, {0, function.outputs()}, 0);
    const bool disputed = screening.result == Screening::Result::disputed &&
                          !screening.suspicion.narrow_only && !screening.suspicion.extreme;
    return disputed || has_a_corner(function);
  }

  bool hides_a_kink(const Charge& charge) {
    // This part does not depend on the mode.
    const auto [known, fresh] = bends_.try_emplace({charge.verdict, charge.row, charge.col});
    if (fresh) known->second = mixed_directions_bend(comparison_, charge);
    return known->second ||
           (subject_.exact() == nullptr && gradients_do_not_converge(comparison_, charge));
  }

  // A finite error that goes away once the exponents shrink comes from the ends of the range, or
  // from large terms that cancel.
  bool needs_extremes(const Charge& charge) const {
    if (!is_extreme(subject_, comparison_.working_dtype(charge.mode)) &&
        !large_terms_could_explain(comparison_, charge))
      return false;
    std::vector<double> tamed(subject_.point().begin(), subject_.point().end());
    for (double& x : tamed) x = std::copysign(std::pow(std::abs(x), 1.0 / 32), x);
    return !persists(tamed, charge.mode);
  }

  // Without rows, all inputs move.
  std::vector<double> beside_rows(std::span<const int> rows) const {
    std::vector<int> inputs;
    for (const int row : rows) inputs.push_back(comparison_.block().inputs[row]);
    if (rows.empty() || !comparison_.block().whole) inputs = whole_block(subject_).inputs;
    return beside(subject_.point(), subject_.dtype(), subject_.random(neighbour_purpose), inputs);
  }

  // Whether the mode has an error at another point too.
  bool persists(std::span<const double> point, Mode mode) const {
    if (effort_.nearby) return false;
    const Subject neighbour = subject_.moved(point);
    if (neighbour.status() != Status::ok || !all_finite(neighbour.value())) return false;
    const JudgeOptions quick{.thorough = false};
    Effort effort = effort_;
    effort.options = &quick;
    effort.nearby = true;
    const Judgement judgement = judge_derivative(neighbour, effort);
    return is_error(judgement.verdict) && judgement.modes[mode];
  }

  // Without a reference nothing shows that the point is smooth, so a fault must also persist.
  void compare_modes() {
    const auto sound = [&](Mode mode) {
      return comparison_.has(mode) && all_finite(comparison_.native(mode).data);
    };
    const bool benign = subject_.finite_inputs() && !is_extreme(subject_, subject_.dtype());
    const auto accuse = [&](Mode mode, Verdict verdict, std::string detail) {
      const bool stands = benign && (effort_.nearby || persists(beside_rows({}), mode));
      combine(total_,
              stands
                  ? against(subject_, mode, verdict, std::move(detail))
                  : inconclusive("the modes disagree, and finite differences cannot judge the op"));
    };
    for (const Mode mode : both_modes) {
      if (comparison_.has(mode) && !sound(mode)) accuse(mode, Verdict::nonfinite_gradient, "");
    }
    if (!sound(Mode::reverse) || !sound(Mode::forward)) {
      combine(total_,
              inconclusive("finite differences cannot judge the op, and there is no second mode"));
      return;
    }
    const auto differ = [&](const Matrix& a, const Matrix& b, DType dtype) {
      return values_differ(a.data, b.data, dtype,
                           subject_.largest_input() / subject_.smallest_input());
    };
    combine(total_, {});
    if (!differ(comparison_.native(Mode::reverse), comparison_.native(Mode::forward),
                subject_.dtype()))
      return;
    const Answer reverse = claim(subject_, Mode::reverse, comparison_.block(), {.wide = true});
    const Answer forward = claim(subject_, Mode::forward, comparison_.block(), {.wide = true});
    if (!subject_.repeatable(repeats_before_convicting)) {
      combine(total_, not_repeatable());
    } else if (usable(reverse) && usable(forward) && all_finite(forward.results.data) &&
               differ(reverse.results, forward.results, DType::f32)) {
      for (const Mode mode : both_modes)
        accuse(mode, Verdict::wrong_gradient,
               "the modes disagree, and finite differences cannot tell which is right");
    } else {
      for (const Mode mode : both_modes)
        combine(total_, against(subject_, mode, Verdict::precision_loss));
    }
  }

  const Subject& subject_;
  const Effort& effort_;
  Comparison comparison_;
  Judgement total_ = nothing_checked();
  std::vector<Judgement> exceptions_;
  std::map<std::tuple<Verdict, int, int>, bool> bends_;
};

// With no result to show it, a pole of an intermediate is known only by its being at this point.
bool is_finite_on_a_side(const Subject& subject, Mode mode, const Matrix& seeds) {
  std::vector<double> point =
      beside(subject.point(), subject.dtype(), subject.random(neighbour_purpose));
  for (int side = 0; side < 2; ++side) {
    const Subject neighbour = subject.moved(point);
    if (neighbour.status() == Status::ok) {
      const Answer answer = neighbour.derivative(mode, seeds);
      if (usable(answer) && all_finite(answer.results.data)) return true;
    }
    for (std::size_t j = 0; j < point.size(); ++j) point[j] = 2 * subject.point()[j] - point[j];
  }
  return false;
}

// An empty Jacobian has no entry to get wrong, but a mode can still raise, or give more than zeros.
Judgement judge_empty(const Subject& subject) {
  Judgement total = nothing_checked();
  Random random = subject.random(0);
  for (const Mode mode : both_modes) {
    const Matrix seeds = subject.random_seeds(mode, 1, random);
    const Answer answer = subject.derivative(mode, seeds);
    Judgement judgement = usable(answer) ? Judgement{} : failure_of(subject, mode, answer);
    if (usable(answer) && subject.finite_inputs()) {
      if (!all_finite(answer.results.data)) {
        judgement = is_finite_on_a_side(subject, mode, seeds)
                        ? Judgement{.verdict = Verdict::kink}
                        : against(subject, mode, Verdict::nonfinite_gradient);
      }
      if (largest_magnitude(answer.results.data) > 0)
        judgement = against(subject, mode, Verdict::wrong_gradient);
    }
    combine(total, std::move(judgement));
  }
  return total;
}

Judgement judge_screened(const Subject& subject, const Effort& effort) {
  for (int attempt = 0; attempt < (effort.thorough() ? 2 : 1); ++attempt) {
    Screening screening = screen(subject, {0, subject.inputs()}, {0, subject.outputs()}, attempt);
    if (screening.final) return *std::move(screening.final);
    if (screening.result == Screening::Result::passed) continue;
    const auto& worth_settling = effort.options->worth_settling;
    if (worth_settling && !worth_settling(screening.suspicion))
      return inconclusive("left unsettled, as many cases like it were settled already");
    const bool whole = fits_whole(subject) &&
                       std::max(subject.inputs(), subject.outputs()) <= longest_unscreened_side;
    Block block = whole ? whole_block(subject) : localise(subject, screening, attempt);
    if (block.inputs.empty() || block.outputs.empty())
      return inconclusive("no finite entry was found");
    return Trial(subject, std::move(block), effort).run();
  }
  return {};
}

Judgement judge_entries(const Subject& subject, const Effort& effort) {
  if (subject.inputs() == 0 || subject.outputs() == 0) return judge_empty(subject);
  const int longest = std::max(subject.inputs(), subject.outputs());
  const bool quick = !effort.thorough() && (effort.slow || longest > longest_unscreened_side);
  if (effort.differences && (quick || !fits_whole(subject))) return judge_screened(subject, effort);
  Block block = fits_whole(subject)
                    ? whole_block(subject)
                    : block_of(subject, {0, std::min(subject.inputs(), longest_unscreened_side)},
                               {0, std::min(subject.outputs(), longest_unscreened_side)});
  if (block.inputs.empty() || block.outputs.empty()) {
    return {.verdict = Verdict::out_of_domain, .detail = "no input or no result is finite"};
  }
  return Trial(subject, std::move(block), effort).run();
}

}  // namespace

bool fits_whole(const Subject& subject) {
  return std::max(subject.inputs(), subject.outputs()) <= longest_whole_side &&
         subject.inputs() * subject.outputs() <= max_jacobian_entries;
}

std::vector<double> beside(std::span<const double> point, DType dtype, Random random,
                           std::span<const int> inputs) {
  std::vector<double> moved(point.begin(), point.end());
  const double distance = std::max(0x1p-10, 4 * limits(dtype).epsilon);
  const auto move = [&](double& x) {
    x += distance * random.uniform(1, 4) * (x != 0 ? std::abs(x) : 1);
  };
  for (const int j : inputs) move(moved[j]);
  if (inputs.empty()) std::ranges::for_each(moved, move);
  return moved;
}

Judgement judge_derivative(const Subject& subject, const Effort& effort) {
  const bool finite = all_finite(subject.value());
  Judgement outside{.verdict = Verdict::out_of_domain,
                    .detail = subject.order() == 1 ? "a result is not finite"
                                                   : "a lower derivative is not finite"};
  if (!finite && (!effort.thorough() || subject.inputs() == 0)) return outside;
  Judgement judgement = judge_entries(subject, effort);
  // Only a wrong entry beside the non-finite results is worth more than that verdict.
  if (!finite && !is_error(judgement.verdict)) return outside;
  if (judgement.verdict == Verdict::ok && subject.source().batched_seeds) {
    for (const Mode mode : both_modes) combine(judgement, judge_batched_seeds(subject, mode));
  }
  return judgement;
}

}  // namespace jacfuzz
