// Chooses the reference, and the part of the Jacobian that is worth judging entry by entry.

#include "oracle/measure/directional.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

using Result = Directional::Result;

// Beyond these, functions saturate, and a first mismatch is likelier rounding.
constexpr double largest_unsaturated = 30;
constexpr double smallest_unsaturated = 1e-4;

// What stands without a look at the entries, if anything does.
std::optional<Judgement> settled_by(const Directional& found, const Reference& reference) {
  const Subject& subject = reference.subject();
  Judgement total = nothing_checked();
  for (const Mode mode : both_modes) {
    const Answer& failure = found.failures[static_cast<int>(mode)];
    combine(total, usable(failure) ? Judgement{} : failure_of(subject, mode, failure));
  }
  if (total.verdict != Verdict::ok) return total;
  if (found.unsteady) return judge_intermittent(subject, *found.unsteady);
  if (found.result != Result::passed) return std::nullopt;
  total.checked.passed = found.passed;
  total.checked.precision = reference.precision();
  total.checked.has_slopes = found.steepest > noise::negligible_slope(reference.precision());
  return total;
}

Judgement judge_by_directions(const Reference& reference) {
  Judgement judgement;
  // On a coarse grid, the slopes along one direction can cancel exactly.
  for (int attempt = 0;
       attempt < (reference.subject().is_huge() ? 1 : 2) && judgement.verdict == Verdict::ok;
       ++attempt) {
    const Directional found = check_directions(reference, attempt);
    const std::optional<Judgement> settled = settled_by(found, reference);
    judgement = settled ? *settled : judge_entries(reference, localise(reference, found, attempt));
    if (settled || judgement.verdict != Verdict::ok ||
        (found.result == Result::rough && found.mostly_clear))
      continue;
    // A few sound entries do not vouch for the rest.
    const Directional again = check_directions(reference, attempt + 2);
    if (again.result == Result::disputed || !again.mostly_clear)
      return inconclusive("the Jacobian is too large to settle what is in doubt");
  }
  return judgement;
}

}  // namespace

Judgement screen_jacobian(const Subject& subject, bool seeks_rounding) {
  std::unique_ptr<Reference> reference = make_reference(subject);
  const auto finds_rounding = [&](bool far) {
    std::unique_ptr<Reference> coarser = reference->allowing_for_rounding(far);
    return coarser && (reference = std::move(coarser)) != nullptr;
  };
  if (seeks_rounding) finds_rounding(false);
  Directional found = check_directions(*reference, 0);
  // Slopes that are only rough in places, or that the rules in f64 give, are no cause to look.
  const bool may_round = found.steepest == 0 || !found.mostly_clear ||
                         (found.result == Result::disputed && !found.suspicion.narrow_only);
  if ((!seeks_rounding || found.steepest == 0) && may_round && !found.unsteady &&
      finds_rounding(found.steepest == 0))
    found = check_directions(*reference, 0);
  // On a coarse grid, the slopes along one direction can cancel exactly.
  if (found.result == Result::passed && found.steepest == 0 && subject.narrow())
    found = check_directions(*reference, 1);
  if (std::optional<Judgement> settled = settled_by(found, *reference)) return *std::move(settled);
  Judgement open = inconclusive("left unsettled, as many cases like it were settled already");
  open.checked.precision = reference->precision();
  open.suspicion = found.suspicion;
  open.suspicion->order = subject.order();
  open.suspicion->extreme = subject.largest_input() > largest_unsaturated ||
                            subject.smallest_input() < smallest_unsaturated;
  return open;
}

Judgement judge_jacobian(const Subject& subject, int longest_side) {
  const bool whole = std::max(subject.inputs(), subject.outputs()) <= longest_side &&
                     subject.inputs() * subject.outputs() <= max_jacobian_entries;
  std::unique_ptr<Reference> reference = make_reference(subject);
  const auto judge_by = [&](std::unique_ptr<Reference> other) {
    if (other) reference = std::move(other);
    return whole ? judge_entries(*reference, whole_block(subject))
                 : judge_by_directions(*reference);
  };
  Judgement judgement = judge_by(reference->allowing_for_rounding());
  if (judgement.excuse == another_function) judgement = judge_by(make_native_reference(subject));
  // Unseen rounding makes a right slope look wrong, and a slope of zero look right.
  const bool flat = judgement.verdict == Verdict::ok && !judgement.checked.has_slopes;
  if ((judgement.verdict > Verdict::nonfinite_gradient && !flat) || judgement.intermittent)
    return judgement;
  std::unique_ptr<Reference> coarser = reference->allowing_for_rounding(true);
  return coarser ? judge_by(std::move(coarser)) : judgement;
}

}  // namespace jacfuzz
