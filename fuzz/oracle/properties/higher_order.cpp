#include "oracle/properties/higher_order.h"

#include <algorithm>

#include "oracle/combine.h"
#include "oracle/properties/against_reference.h"
#include "oracle/properties/batching.h"
#include "oracle/properties/conventions.h"
#include "oracle/properties/identity.h"
#include "oracle/properties/jacobian.h"
#include "oracle/properties/screen.h"
#include "oracle/reference/curvature.h"
#include "oracle/reference/rounding.h"

namespace jacfuzz {
namespace {

constexpr int corner_purpose = 1;

// The subjects of the next order: each of these under each mode that works.
std::vector<Subject> derived(const std::vector<Subject>& subjects, Judgement& failures) {
  std::vector<Subject> next;
  for (const Subject& subject : subjects) {
    for (const Mode mode : both_modes) {
      Subject inner = subject.derived(mode);
      if (inner.status() == Status::ok) {
        next.push_back(std::move(inner));
      } else if (inner.status() != Status::unsupported) {
        combine(failures, inconclusive("a lower derivative fails for a random seed"));
      }
    }
  }
  return next;
}

std::optional<Judgement> broken_convention(const Subject& subject, Verdict verdict,
                                           const Effort& effort, bool has_memory) {
  if (subject.order() > 1 || subject.exact() != nullptr || !subject.source().vmap.empty() ||
      !effort.differences || is_fatal(verdict) || verdict == Verdict::unsupported)
    return std::nullopt;
  const bool wanted = effort.options->tries_conventions;
  if (has_memory && (is_error(verdict) || (wanted && !subject.is_huge()))) {
    if (std::optional<Judgement> found = judge_uninitialised_memory(subject)) return found;
  }
  if (!wanted || is_error(verdict) || verdict == Verdict::out_of_domain) return std::nullopt;
  return judge_conventions(subject, has_memory);
}

Judgement judge_one_order(const Subject& subject, const Effort& effort, ReferenceCheck* given,
                          bool has_memory) {
  Judgement judgement = given != nullptr ? given->judge(subject) : judge_jacobian(subject, effort);
  if (std::optional<Judgement> broken =
          broken_convention(subject, judgement.verdict, effort, has_memory))
    return *std::move(broken);
  if ((judgement.verdict == Verdict::ok || judgement.verdict == Verdict::inconclusive) &&
      judgement.checked.precision == DType::f64) {
    if (auto branch = judge_branch_at_identity(subject)) return *std::move(branch);
  }
  if (judgement.verdict == Verdict::ok && subject.source().batched_seeds) {
    for (const Mode mode : both_modes) combine(judgement, judge_batched_seeds(subject, mode));
  }
  return judgement;
}

std::optional<Judgement> nothing_to_differentiate(const Values& values, const Case& c) {
  if (values.status != Status::ok)
    return Judgement{.verdict = verdict_of(values.status, Verdict::out_of_domain),
                     .detail = values.message};
  if (c.wrt.empty())
    return Judgement{.verdict = Verdict::unsupported, .detail = "no float input is differentiated"};
  if (std::ranges::none_of(values.tensors, is_float, &Tensor::dtype))
    return Judgement{.verdict = Verdict::unsupported, .detail = "no result is a float"};
  return std::nullopt;
}

}  // namespace

Judgement judge_orders(Target& target, Function& function, const Case& c,
                       const JudgeOptions& options) {
  const Values& values = function.values();
  if (auto judgement = nothing_to_differentiate(values, c)) return *std::move(judgement);
  const Effort effort{&target, &options, options.thorough, target.traits().costly_calls,
                      differences_can_judge(target, c)};
  std::vector<Subject> subjects;
  subjects.emplace_back(function, c);
  std::optional<Judgement> warning;
  const auto given =
      target.reference() != nullptr ? std::make_unique<ReferenceCheck>(target, c, effort) : nullptr;
  Checked checked{.left_out = values.left_out};
  for (int order = 1;; ++order) {
    Judgement judgement = nothing_checked();
    if (order > 1) subjects = derived(subjects, judgement);
    for (const Subject& subject : subjects)
      combine(judgement, judge_one_order(subject, effort, given.get(), target.traits().layouts));
    judgement.order = order;
    if (order == 1) {
      checked.passed = judgement.checked.passed;
      checked.precision = judgement.checked.precision;
    }
    if (judgement.checked.passed.any() && checked.orders == order - 1) checked.orders = order;
    checked.has_slopes = judgement.checked.has_slopes;
    checked.left_out.merge(judgement.checked.left_out);

    // A warning must not hide an error of a higher order.
    const bool warns = judgement.verdict == Verdict::precision_loss;
    if (warns && !warning) warning = judgement;
    if (order < c.order && (judgement.verdict == Verdict::ok || (warns && options.thorough)))
      continue;
    if (warning && !is_error(judgement.verdict)) judgement = *std::move(warning);
    judgement.checked = std::move(checked);
    return judgement;
  }
}

Judgement judge_curvature(const Comparison& comparison, const Grades& grades, Modes convicted) {
  const Subject& subject = comparison.subject();
  if (subject.order() != 2 || comparison.has_exact_rules() || !subject.finite_inputs() ||
      !comparison.reference().wide() || subject.has_ties())
    return nothing_checked();
  const auto stepped = [](const Estimate& estimate) { return std::isfinite(estimate.rival.value); };
  if (!grades.singular() && !grades.undecided.any() && !comparison.reference().coarse() &&
      grades.charges.empty() && std::ranges::none_of(comparison.estimates().data, stepped))
    return nothing_checked();

  Judgement total = nothing_checked();
  const Curvature curvature(subject.underived());
  for (const Mode mode : both_modes) {
    if (!comparison.has(mode) || convicted[mode]) continue;
    const Verdict verdict = curvature.judge(subject.nesting(mode));
    if (is_error(verdict) && !lacks_a_first_derivative(comparison) &&
        rounding_inside(subject.underived(), DType::f64, true, true) == DType::f64)
      combine(total, against(subject, mode, verdict));
  }
  return total;
}

bool lacks_a_first_derivative(const Comparison& comparison) {
  const Subject function = comparison.subject().underived();
  const std::unique_ptr<Reference> reference = comparison.reference().at(function);
  const Screening screening = screen(*reference, 0);
  if (screening.result == Screening::Result::disputed && !screening.suspicion.narrow_only &&
      !screening.suspicion.extreme)
    return true;
  // A central difference does not show that the two sides of a corner differ.
  const Estimates measured = reference->measure(function.proportional_directions(1, corner_purpose),
                                                whole_block(function).outputs, {});
  return std::ranges::any_of(measured.data, [](const Estimate& estimate) {
    return estimate.kind == Estimate::Kind::kink && !estimate.vague;
  });
}

}  // namespace jacfuzz
