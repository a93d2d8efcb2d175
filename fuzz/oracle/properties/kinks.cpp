#include <algorithm>
#include <map>

#include "oracle/measure/smoothness.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int sides_purpose = 50;
constexpr int along_purpose = 51;

std::optional<Entry> nonfinite_entry(const Comparison& comparison, Mode mode) {
  std::optional<Entry> found;
  for (int row = 0; row < comparison.block().rows(); ++row) {
    for (int col = 0; col < comparison.block().cols(); ++col) {
      if (std::isfinite(comparison.native({mode, row, col}))) continue;
      // A NaN spreads from the kink to smooth entries.
      const bool at_kink = !comparison.estimates()(row, col).smooth();
      if (!found || at_kink) found = Entry{mode, row, col};
      if (at_kink) return found;
    }
  }
  return found;
}

Judgement judge_finiteness(const Comparison& comparison) {
  Judgement total = nothing_checked();
  for (const Mode mode : both_modes) {
    const auto entry = comparison.has(mode) ? nonfinite_entry(comparison, mode) : std::nullopt;
    if (!entry || !has_bounded_slopes(comparison, *entry)) continue;
    Judgement judgement = against(comparison.subject(), mode, Verdict::wrong_at_kink);
    judgement.witness.emplace(comparison.witness(*entry)).expected = NAN;
    combine(total, std::move(judgement));
  }
  return total;
}

// Inputs of one magnitude follow one leader. Empty if all differ.
std::vector<Tie> ties_of(const Subject& subject) {
  std::map<std::pair<double, DType>, int> first_with;
  std::vector<Tie> ties;
  for (int j = 0; j < subject.inputs(); ++j) {
    const double x = subject.point()[j];
    const int leaders = static_cast<int>(first_with.size());
    const int first =
        first_with.try_emplace({std::abs(x), subject.input_dtype(j)}, j).first->second;
    ties.push_back(
        {first == j ? leaders : ties[first].leader, x == subject.point()[first] ? 1.0 : -1.0});
  }
  return std::ssize(first_with) < subject.inputs() ? ties : std::vector<Tie>();
}

Modes wrong_beside(const Subject& subject) {
  const std::optional<Subject> neighbour = subject.neighbour(along_purpose);
  const Judgement judgement = neighbour ? judge_jacobian(*neighbour) : Judgement{};
  return judgement.verdict == Verdict::wrong_gradient && !judgement.flaky ? judgement.modes
                                                                          : Modes{};
}

// At a kink, sound rules can compose to a wrong answer, but only at isolated points of a line. So
// the error counts only if it stays as the tied inputs move together, and also at values near 1. At
// large values, rounding makes even a smooth maximum look like a kink.
Judgement judge_ties(const Subject& subject) {
  std::vector<Tie> ties = ties_of(subject);
  if (ties.empty()) return nothing_checked();
  const Subject tied = subject.tied(std::move(ties));
  Judgement judgement = judge_jacobian(tied);
  if (judgement.verdict != Verdict::wrong_gradient || !judgement.witness) return nothing_checked();
  judgement.modes = judgement.modes & wrong_beside(tied) &
                    wrong_beside(tied.with_inputs_near_one().value_or(
                        tied.neighbour(sides_purpose).value_or(tied)));
  if (!judgement.modes[judgement.witness->mode]) return nothing_checked();

  if (const Modes anywhere = wrong_beside(subject); anywhere.any()) {
    judgement.modes = anywhere;
    judgement.by_a_neighbour = true;
  } else {
    judgement.verdict = Verdict::wrong_at_kink;
  }
  judgement.checked = {};
  return judgement;
}

}  // namespace

Judgement judge_kink(const Comparison& comparison) {
  const Subject& subject = comparison.subject();
  if (subject.order() > 1 || subject.has_ties() || subject.is_moved() ||
      std::ranges::any_of(subject.point(), [](double x) { return std::isnan(x); }) ||
      !all_finite(subject.value()))
    return nothing_checked();
  // An infinity, as in a mask, excuses a NaN but no wrong share of a tie.
  Judgement judgement = subject.finite_inputs() ? judge_finiteness(comparison) : nothing_checked();
  if (!is_error(judgement.verdict)) judgement = judge_ties(subject);
  // There is no right slope where the value jumps, as singular vectors do at equal singular values.
  if (judgement.verdict == Verdict::wrong_at_kink &&
      smoothness_around(comparison.reference()) == Smoothness::jump)
    return nothing_checked();
  if (is_error(judgement.verdict) && subject.is_random()) return not_repeatable();
  return judgement;
}

}  // namespace jacfuzz
