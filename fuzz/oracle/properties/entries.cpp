#include "oracle/properties/entries.h"

#include <algorithm>

#include "jacfuzz/big_float.h"
#include "oracle/combine.h"
#include "oracle/defences/defences.h"
#include "oracle/properties/answers.h"
#include "oracle/properties/higher_order.h"
#include "oracle/properties/kinks.h"
#include "oracle/properties/linearity.h"
#include "oracle/properties/sharpness.h"
#include "oracle/properties/symmetry.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

class EntryCheck {
 public:
  EntryCheck(const Reference& reference, Block block, const Effort& effort)
      : subject_(reference.subject()),
        effort_(effort),
        comparison_(reference, std::move(block)),
        court_(comparison_, effort) {}

  Judgement run() {
    Answers answers = ask_modes(subject_, comparison_.block());
    total_ = std::move(answers.failures);
    if (!answers.any()) return std::move(total_);
    for (const Mode mode : both_modes) {
      if (answers[mode]) comparison_.enter(mode, *std::move(answers[mode]));
    }
    if (!comparison_.take_first_look()) {
      combine(total_, inconclusive("the function cannot be evaluated beside the input"));
    } else if (const std::optional<Grades> grades = weigh()) {
      if (!grades->charges.empty() || grades->outside) {
        if (auto symmetric = judge_symmetric_directions(comparison_, effort_))
          return *std::move(symmetric);
      }
      if (grades->kink || grades->outside) excuse_at_a_singular_point(subject_, answers.exceptions);
      conclude(*grades);
    }
    for (Judgement& exception : answers.exceptions) combine(total_, std::move(exception));
    total_.checked.precision = comparison_.reference().precision();
    return std::move(total_);
  }

 private:
  // Refines the estimates as far as the case needs. Empty if they mean nothing.
  std::optional<Grades> weigh() {
    const bool thorough = effort_.thorough;
    std::vector<int> rows = comparison_.unsettled_rows(thorough);
    if (!rows.empty() && !thorough) {
      comparison_.take_second_look(rows);
      rows = comparison_.unsettled_rows(false);
    }
    if (!rows.empty() && !subject_.repeatable(thorough ? repeats_before_convicting : 1)) {
      combine(total_, not_repeatable());
      return std::nullopt;
    }
    // A campaign first settles the most urgent rows, which usually tell what the case is.
    const std::size_t first =
        thorough ? rows.size() : std::min<std::size_t>(rows.size(), effort_.costly_calls ? 1 : 2);
    comparison_.refine(std::span(rows).first(first), thorough);
    Grades grades = grade(comparison_);
    if (first == rows.size()) return grades;
    const bool explained = grades.singular() || grades.imprecise[0] || grades.imprecise[1];
    if (grades.charges.empty() && (explained || effort_.options->settles_partly)) {
      grades.undecided = every_mode;
      return grades;
    }
    std::optional<math::BigFloat::Budget> budget;
    if (!grades.charges.empty()) budget.emplace(seconds_for_a_likely_error(thorough));
    comparison_.refine(std::span(rows).subspan(first), false);
    return grade(comparison_);
  }

  static Judgement of_the_point(const Grades& grades) {
    if (grades.kink) return {.verdict = Verdict::kink, .modes_differ = grades.modes_differ};
    if (grades.singular()) {
      return {.verdict = Verdict::out_of_domain,
              .detail = grades.outside ? "the function is not finite beside the input"
                                       : "the derivative is too large for the dtype"};
    }
    if (!grades.undecided.any()) return {};
    return inconclusive("finite differences cannot confirm or refute the modes");
  }

  void conclude(const Grades& grades) {
    std::optional<math::BigFloat::Budget> budget;
    if (!grades.charges.empty()) budget.emplace(seconds_for_a_likely_error(effort_.thorough));
    combine(total_, of_the_point(grades));
    Modes convicted;
    Modes doubted = grades.undecided;
    for (const Charge& charge : grades.charges) {
      if (convicted[charge.mode] ||
          (grades.overflows && charge.verdict == Verdict::nonfinite_gradient))
        continue;
      Judgement judgement = court_.hear(charge);
      convicted[charge.mode] = is_error(judgement.verdict);
      doubted[charge.mode] = doubted[charge.mode] || judgement.verdict != Verdict::ok;
      combine(total_, std::move(judgement));
    }
    combine(total_, judge_curvature(comparison_, grades, convicted));
    for (const Mode mode : both_modes) {
      if (const std::optional<Charge>& worst = grades.imprecise[static_cast<int>(mode)]) {
        combine(total_, loss_of_precision(comparison_, *worst));
      } else if (comparison_.has(mode) && !grades.singular() && !doubted[mode]) {
        combine(total_, acquit(mode));
      }
    }
    if (total_.verdict == Verdict::kink) combine(total_, judge_kink(comparison_, effort_));
  }

  // Every entry agrees.
  Judgement acquit(Mode mode) const {
    if (!could_refute(comparison_, mode))
      return inconclusive("the values are too coarse to refute a wrong derivative");
    Judgement judgement;
    if (subject_.finite_inputs() && all_finite(subject_.value()))
      judgement = judge_linearity(comparison_, mode);
    judgement.checked.has_slopes =
        comparison_.largest() > noise::negligible_slope(comparison_.reference().precision());
    judgement.checked.passed[mode] = judgement.verdict == Verdict::ok;
    return judgement;
  }

  const Subject& subject_;
  const Effort& effort_;
  Comparison comparison_;
  Court court_;
  Judgement total_;
};

}  // namespace

Judgement judge_entries(const Reference& reference, Block block, const Effort& effort) {
  if (block.inputs.empty() || block.outputs.empty())
    return {.verdict = Verdict::out_of_domain, .detail = "no input or no result is finite"};
  return EntryCheck(reference, std::move(block), effort).run();
}

bool recurs_at(const Reference& reference, const Block& block, const Subject& neighbour,
               const Charge& charge, const Effort& effort) {
  if (neighbour.status() != Status::ok || !all_finite(neighbour.value())) return false;
  const std::unique_ptr<Reference> there = reference.at(neighbour);
  Answer answer = claim(neighbour, charge.mode, block);
  if (!usable(answer)) return false;
  Comparison comparison(*there, block);
  comparison.enter(charge.mode, std::move(answer.results));
  if (!comparison.take_first_look()) return false;
  const Grades first = grade(comparison, charge.row, charge.col);
  if (first.charges.empty() && !first.undecided.any()) return false;
  std::vector<int> rows = comparison.unsettled_rows(false);
  if (!comparison.refined(charge.row) && std::ranges::count(rows, charge.row) == 0)
    rows.push_back(charge.row);
  comparison.refine(rows, false);
  const Grades grades = grade(comparison, charge.row, charge.col);
  return !grades.charges.empty() && grades.charges[0].verdict == charge.verdict &&
         is_error(Court(comparison, effort).hear(grades.charges[0]).verdict);
}

}  // namespace jacfuzz
