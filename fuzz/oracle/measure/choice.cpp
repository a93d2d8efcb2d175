#include "oracle/measure/choice.h"

namespace jacfuzz {
namespace {

// With more inputs than this, a low-precision sum along any direction hides the error of one entry.
constexpr int most_inputs_of_a_second_look = 64;

// Whether the function rounds inside. The reference then allows for that.
bool coarsen(std::unique_ptr<Reference>& reference, bool far) {
  std::unique_ptr<Reference> coarser = reference->allowing_for_rounding(far);
  return coarser && (reference = std::move(coarser)) != nullptr;
}

}  // namespace

std::unique_ptr<Reference> suitable_reference(const Subject& subject) {
  std::unique_ptr<Reference> reference = make_reference(subject);
  coarsen(reference, false);
  return reference;
}

Judgement judge_by_a_suitable_reference(const Subject& subject, RoundingSearch search,
                                        const std::function<Judgement(const Reference&)>& judge) {
  const bool may_round = search != RoundingSearch::never;
  std::unique_ptr<Reference> reference =
      may_round ? suitable_reference(subject) : make_reference(subject);
  Judgement judgement = judge(*reference);
  if (judgement.excuse == another_function) {
    reference = make_native_reference(subject);
    judgement = judge(*reference);
  }
  // Unseen rounding makes a right slope look wrong, and a slope of zero look right.
  const bool flat = judgement.verdict == Verdict::ok && !judgement.checked.has_slopes;
  const bool doubtful = judgement.verdict <= Verdict::nonfinite_gradient || flat;
  return may_round && doubtful && !judgement.intermittent && coarsen(reference, true)
             ? judge(*reference)
             : judgement;
}

Directional screen_directions(const Subject& subject, RoundingSearch search, bool widens_rules) {
  const bool seeks_rounding = search == RoundingSearch::always;
  using Result = Directional::Result;
  std::unique_ptr<Reference> reference =
      seeks_rounding ? suitable_reference(subject) : make_reference(subject);
  Directional found = check_directions(*reference, 0, widens_rules);
  // Rounding inside is not suspected if only a few slopes are rough, or if the rules agree in f64.
  const bool may_round = !found.mostly_clear ||
                         (found.result == Result::disputed && !found.suspicion.low_precision_only);
  const bool flat = found.steepest == 0;
  if (search != RoundingSearch::never && (flat || (may_round && !seeks_rounding)) &&
      !found.unsteady && coarsen(reference, flat))
    found = check_directions(*reference, 0);
  if (found.result != Result::passed) return found;
  // On a coarse grid, the slopes along one direction can cancel exactly.
  if (found.steepest == 0 && subject.is_low_precision()) return check_directions(*reference, 1);
  // The first direction hardly moves the inputs near zero, so an error in one of them is hidden.
  if (reference->coarse() && subject.inputs() <= most_inputs_of_a_second_look) {
    Directional even = check_directions(*reference, 1);
    if (even.result == Result::disputed) return even;
  }
  return found;
}

bool differences_can_judge(const Target& target, const Case& c) {
  if (target.traits().exact) return true;
  const std::vector<std::string> used = c.ops();
  return std::ranges::none_of(target.ops(), [&](const OpInfo& op) {
    return !op.differences && std::ranges::count(used, op.name) > 0;
  });
}

}  // namespace jacfuzz
