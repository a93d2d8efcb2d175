// Chooses the part of the Jacobian that is worth judging entry by entry.

#include "oracle/measure/choice.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

using Result = Directional::Result;

// Beyond these, functions saturate, and a first mismatch is likelier rounding.
constexpr double largest_unsaturated = 30;
constexpr double smallest_unsaturated = 1e-4;

// The judgement, if the check along directions is enough to give one.
std::optional<Judgement> settled_by(const Directional& found, const Subject& subject) {
  Judgement total = nothing_checked();
  for (const Mode mode : both_modes) {
    const Answer& failure = found.failures[static_cast<int>(mode)];
    combine(total, usable(failure) ? Judgement{} : failure_of(subject, mode, failure));
  }
  if (total.verdict != Verdict::ok) return total;
  if (found.unsteady) return judge_intermittent(subject, *found.unsteady);
  if (found.result != Result::passed) return std::nullopt;
  total.checked.passed = found.passed;
  total.checked.precision = found.precision;
  total.checked.has_slopes = found.steepest > noise::negligible_slope(found.precision);
  return total;
}

Judgement judge_by_directions(const Reference& reference) {
  Judgement judgement;
  // On a coarse grid, the slopes along one direction can cancel exactly.
  for (int attempt = 0;
       attempt < (reference.subject().is_huge() ? 1 : 2) && judgement.verdict == Verdict::ok;
       ++attempt) {
    const Directional found = check_directions(reference, attempt);
    const std::optional<Judgement> settled = settled_by(found, reference.subject());
    judgement = settled ? *settled : judge_entries(reference, localise(reference, found, attempt));
    if (settled || judgement.verdict != Verdict::ok ||
        (found.result == Result::rough && found.mostly_clear))
      continue;
    // A few sound entries say nothing about the rest.
    const Directional again = check_directions(reference, attempt + 2);
    if (again.result == Result::disputed || !again.mostly_clear)
      return inconclusive("the Jacobian is too large to settle what is in doubt");
  }
  return judgement;
}

}  // namespace

Judgement screen_jacobian(const Subject& subject, RoundingSearch search, bool widens_rules) {
  const Directional found = screen_directions(subject, search, widens_rules);
  if (std::optional<Judgement> settled = settled_by(found, subject)) return *std::move(settled);
  Judgement open = inconclusive("left unsettled, as many cases like it were settled already");
  open.checked.precision = found.precision;
  open.suspicion = found.suspicion;
  open.suspicion->order = subject.order();
  open.suspicion->extreme = subject.largest_input() > largest_unsaturated ||
                            subject.smallest_input() < smallest_unsaturated;
  return open;
}

Judgement judge_jacobian(const Subject& subject, int longest_side, RoundingSearch search) {
  const bool whole = std::max(subject.inputs(), subject.outputs()) <= longest_side &&
                     subject.inputs() * subject.outputs() <= max_jacobian_entries;
  return judge_by_a_suitable_reference(subject, search, [&](const Reference& reference) {
    return whole ? judge_entries(reference, whole_block(subject)) : judge_by_directions(reference);
  });
}

}  // namespace jacfuzz
