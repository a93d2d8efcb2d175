// Chooses the reference, and the part of the Jacobian that is worth judging entry by entry.
#include "oracle/properties/jacobian.h"

#include "oracle/combine.h"
#include "oracle/properties/agreement.h"
#include "oracle/properties/empty.h"
#include "oracle/properties/entries.h"
#include "oracle/properties/screen.h"

namespace jacfuzz {
namespace {

constexpr int longest_whole_side = 128;
constexpr int longest_unscreened_side = 24;  // In a campaign on a fast target.
constexpr int most_settled_when_rough = 1024;

int longest_side(const Subject& subject) { return std::max(subject.inputs(), subject.outputs()); }

bool fits_whole(const Subject& subject) {
  return longest_side(subject) <= longest_whole_side &&
         subject.inputs() * subject.outputs() <= max_jacobian_entries;
}

Judgement flaky(const Subject& subject, const Suspicion& suspicion) {
  Verdict verdict = suspicion.nonfinite ? Verdict::nonfinite_gradient : Verdict::wrong_gradient;
  if (suspicion.raised) verdict = Verdict::exception;
  Judgement total = nothing_checked();
  for (const Mode mode : both_modes) {
    if (suspicion.modes[mode]) combine(total, against(subject, mode, verdict));
  }
  total.flaky = true;
  return total;
}

// Empty if the screening has passed or is worth following up.
std::optional<Judgement> left_unsettled(const Screening& screening, const Effort& effort) {
  const auto& worth_settling = effort.options->worth_settling;
  if (screening.passed() || !worth_settling || !effort.at_the_point() ||
      worth_settling(screening.suspicion))
    return std::nullopt;
  if (screening.result == Screening::Result::rough && screening.mostly_clear && screening.moved &&
      screening.suspicion.extreme)
    return screening.judgement;
  return inconclusive("left unsettled, as many cases like it were settled already");
}

// Follows up a screening that has not passed.
Judgement settle(const Reference& reference, const Screening& failed, int attempt,
                 const Effort& effort) {
  const Subject& subject = reference.subject();
  const bool whole = longest_side(subject) <= longest_unscreened_side;
  const bool disputed = failed.result == Screening::Result::disputed;
  // Among many values some always lie near a kink, and sooner if they are rounded coarsely.
  const bool many = reference.coarse() ? !whole : longest_side(subject) > most_settled_when_rough;
  if (many && !disputed && failed.mostly_clear) return failed.judgement;

  Judgement judgement = judge_entries(
      reference, whole ? whole_block(subject) : localise(reference, failed, attempt), effort);
  if (judgement.verdict != Verdict::ok) return judgement;
  if (disputed && screen(reference, attempt).result != Screening::Result::disputed) {
    return subject.repeatable(repeats_before_convicting) ? flaky(subject, failed.suspicion)
                                                         : not_repeatable();
  }
  if (whole || (!disputed && failed.mostly_clear)) return judgement;
  // A few sound entries do not vouch for the rest.
  const Screening again = screen(reference, attempt + 1);
  const bool cleared = again.result != Screening::Result::disputed && again.mostly_clear;
  return cleared ? judgement : inconclusive("the Jacobian is too large to settle what is in doubt");
}

Judgement judge_screened(const Reference& reference, std::optional<Screening> first,
                         const Effort& effort) {
  Judgement judgement;
  int attempts = effort.thorough ? 2 : 1;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Screening screening = first ? *first : screen(reference, attempt);
    first.reset();
    if (screening.final) return std::move(screening.judgement);
    // On a coarse grid, the slopes along one direction can cancel exactly.
    if (!screening.moved && reference.subject().narrow()) attempts = 2;
    if (std::optional<Judgement> left = left_unsettled(screening, effort)) return *std::move(left);
    judgement = screening.passed() ? std::move(screening.judgement)
                                   : settle(reference, screening, attempt, effort);
    if (judgement.verdict != Verdict::ok) break;
  }
  return judgement;
}

// Rounding can give a function other values than it has in f64, and jumps of its own. The function
// in f64 then neither acquits nor convicts, but it can show that rounding ruins the rules too.
std::optional<Judgement> lost_with_the_value(const Subject& subject, const Effort& effort) {
  if (!fits_whole(subject) || !usable(subject.values_around(repeated(subject.point(), 1), true)))
    return std::nullopt;
  Judgement judgement = judge_entries(*make_fine_reference(subject), whole_block(subject), effort);
  if (judgement.verdict != Verdict::precision_loss) return std::nullopt;
  return judgement;
}

Judgement judge_by_differences(const Subject& subject, const Effort& effort) {
  const bool thorough = effort.thorough && !subject.is_huge();
  const bool quick =
      !thorough && (effort.costly_calls || longest_side(subject) > longest_unscreened_side);
  const bool screened = quick || !fits_whole(subject);
  std::unique_ptr<Reference> reference = make_reference(subject);
  std::optional<Screening> first;
  const bool seeks_rounding = !subject.is_huge() && (thorough || effort.options->seeks_rounding);
  if (quick && !seeks_rounding) {
    first = screen(*reference, 0);
    if (first->final || (first->passed() && first->moved)) return std::move(first->judgement);
    if (std::optional<Judgement> left = left_unsettled(*first, effort)) return *std::move(left);
  }
  const auto allow_for_rounding = [&](bool far) {
    if (!thorough && effort.options->rules_out_rounding) return false;
    std::unique_ptr<Reference> coarser = reference->allowing_for_rounding(far);
    if (!coarser) return false;
    reference = std::move(coarser);
    first.reset();
    return true;
  };
  const auto run = [&] {
    return screened ? judge_screened(*reference, first, effort)
                    : judge_entries(*reference, whole_block(subject), effort);
  };
  // Slopes that are only rough in places, or that the rules in f64 give, are no cause to look.
  const bool waits = first && first->moved &&
                     (first->result == Screening::Result::rough || first->suspicion.narrow_only);
  if (!waits) allow_for_rounding(false);
  Judgement judgement = run();
  const bool explained = judgement.verdict == Verdict::ok ||
                         (judgement.verdict == Verdict::precision_loss && judgement.right_in_f64);
  if (waits && !explained && allow_for_rounding(false)) judgement = run();
  const bool undecided =
      judgement.verdict == Verdict::kink || judgement.verdict == Verdict::inconclusive;
  if (undecided && thorough && subject.narrow() && !reference->wide()) {
    if (std::optional<Judgement> lost = lost_with_the_value(subject, effort))
      return *std::move(lost);
  }
  const bool accuses = judgement.verdict <= Verdict::nonfinite_gradient ||
                       judgement.verdict == Verdict::wrong_at_kink;
  return accuses && allow_for_rounding(true) ? run() : judgement;
}

}  // namespace

Judgement judge_jacobian(const Subject& subject, const Effort& effort) {
  const bool finite = all_finite(subject.value());
  const auto outside = [&]() -> Judgement {
    return {.verdict = Verdict::out_of_domain,
            .detail = subject.order() == 1 ? "a result is not finite"
                                           : "a lower derivative is not finite"};
  };
  if (!finite && (!effort.thorough || subject.inputs() == 0)) return outside();
  Judgement judgement;
  if (subject.inputs() == 0 || subject.outputs() == 0) {
    judgement = judge_empty(subject);
  } else if (effort.differences) {
    judgement = judge_by_differences(subject, effort);
  } else {
    const int side = fits_whole(subject) ? longest_whole_side : longest_unscreened_side;
    judgement = judge_agreement(subject,
                                block_of(subject, {0, std::min(subject.inputs(), side)},
                                         {0, std::min(subject.outputs(), side)}),
                                effort);
  }
  // Only a wrong entry beside the non-finite results is worth more than that verdict.
  return finite || is_error(judgement.verdict) ? judgement : outside();
}

}  // namespace jacfuzz
