#include "oracle/defences/defences.h"

#include "oracle/combine.h"
#include "oracle/defences/rule_noise.h"
#include "oracle/defences/scales.h"
#include "oracle/defences/singularity.h"

namespace jacfuzz {
namespace {

bool is_unrepeatable(Hearing& hearing) {
  return !hearing.subject.repeatable(repeats_before_convicting);
}

using enum Defence::Scope;
using enum Verdict;

constexpr auto defences = std::to_array<Defence>({
    {"unrepeatable", any, is_unrepeatable, inconclusive,
     "the function is random or stateful: repeated calls give different values"},
    {"unresolved_slope", nonfinite, no_step_resolves_the_slope, inconclusive,
     "no step resolves the slope, which may be too large for the dtype"},
    {"unseen_overflow", nonfinite, may_overflow_unseen, out_of_domain,
     "the derivative may be too large for the dtype"},
    {"singular_entry", any, another_entry_is_singular, inconclusive,
     "another entry is singular, and the mismatch is gone beside the input"},
    {"mixed_directions", any, mixed_directions_bend, kink,
     "each input alone shows a slope, but mixed directions do not add up"},
    {"diverging_gradients", any, gradients_do_not_converge, kink,
     "the gradients around the input do not converge"},
    {"no_first_derivative", any, first_derivative_is_lacking, kink, "there is no first derivative"},
    {"edge_of_domain", nonfinite, rounds_onto_an_edge, out_of_domain,
     "the function is not finite beside the input"},
    {"overflow_in_rule", nonfinite, overflows_in_a_sound_rule, precision_loss,
     "a seed overflows on its way through the ops of a rule"},
    {"scatter", unproved, error_scatters, precision_loss,
     "the error scatters when the input is nudged"},
    {"across_a_kink", unproved, rounds_across_a_kink, precision_loss,
     "a kink lies within one rounding, and the mode gives the slope beyond it"},
    {"noisy_rule", unproved, rule_is_noisy, precision_loss,
     "the error lies within the measured noise of the rule"},
    {"rule_rounds_inside", unproved, rule_rounds_inside, precision_loss,
     "the rule rounds to a narrower dtype inside"},
    {"dtype_dependent_value", unproved, value_depends_on_dtype, inconclusive,
     "the function has another value in f64"},
    {"zero_from_range", unproved, zero_comes_from_the_range, precision_loss,
     "the zero goes away at another scale, as one from overflow or underflow does"},
    {"long_steps", unproved, long_steps_side_with_the_mode, inconclusive,
     "the function rounds inside, and longer steps side with the mode"},
    {"sawtooth", unproved, values_may_be_a_sawtooth, inconclusive,
     "the values are jagged, and the mode may give the slope of a tooth"},
    {"absorbed_steps", unproved, steps_are_absorbed, inconclusive,
     "the function rounds so coarsely that no short step moves it"},
    {"narrow_feature", unproved, rule_follows_a_narrow_feature, inconclusive,
     "the mode may follow a feature that is narrower than the steps"},
    {"meant_stairs", unproved, stairs_may_be_meant, inconclusive,
     "the mode gives the slope of a single stair, and the stairs may be meant"},
    {"large_terms", unproved, needs_large_terms, precision_loss,
     "the error does not recur where all inputs are near 1"},
});

bool answers(const Defence& defence, const Comparison& comparison, const Charge& charge) {
  const bool finite = charge.verdict == wrong_gradient;
  if (defence.scope == nonfinite) return !finite;
  return defence.scope == any || (finite && !comparison.has_exact_rules());
}

Judgement acquittal(const Defence& defence, const Comparison& comparison, const Charge& charge) {
  Judgement judgement{.verdict = defence.verdict};
  if (defence.verdict == precision_loss) {
    // What is lost only in f64 does not matter to a narrower case.
    const bool harmless = comparison.native_agrees(charge.mode, charge.row, charge.col);
    judgement = harmless ? Judgement{} : loss_of_precision(comparison, charge);
  }
  if (judgement.verdict != ok) judgement.detail = defence.reason;
  judgement.defence = defence.name;
  return judgement;
}

}  // namespace

std::span<const Defence> all_defences() { return defences; }

Judgement Court::hear(const Charge& charge) {
  Hearing hearing(comparison_, charge, effort_, precedents_);
  for (const Defence& defence : defences) {
    if (defence.name != effort_.options->without_defence && answers(defence, comparison_, charge) &&
        defence.holds(hearing))
      return acquittal(defence, comparison_, charge);
  }
  Judgement conviction = against(comparison_.subject(), charge.mode, charge.verdict);
  conviction.by_a_neighbour = hearing.rests_on_a_neighbour();
  conviction.right_in_f64 = charge.narrow_only;
  conviction.witness = witness_of(comparison_, charge);
  return conviction;
}

Judgement loss_of_precision(const Comparison& comparison, const Charge& charge) {
  Judgement judgement = against(comparison.subject(), charge.mode, precision_loss);
  judgement.formula_is_right =
      comparison.has_exact_rules() &&
      (charge.narrow_only || comparison.exactly_right(charge.mode, charge.row, charge.col));
  judgement.right_in_f64 = charge.narrow_only;
  judgement.witness = witness_of(comparison, charge);
  return judgement;
}

}  // namespace jacfuzz
