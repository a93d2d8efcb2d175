// Goes through the orders, and through the properties at each. Order k holds if the derivative of
// order k - 1 has a right first derivative, in every nesting of modes.
#include "oracle/judge.h"

#include "jacfuzz/big_float.h"
#include "oracle/measure/choice.h"
#include "oracle/properties/against_reference.h"
#include "oracle/properties/split.h"

namespace jacfuzz {
namespace {

struct Context {
  const Effort& effort;
  bool screens;
  TargetTraits traits;
  bool differences;  // Finite differences can judge the case.
};

// The calling conventions are those of one plain call.
bool has_conventions(const Subject& subject, const Context& context) {
  return subject.order() == 1 && context.traits.conventions && context.differences &&
         subject.source().vmap.empty();
}

// What is checked beside the Jacobian, given the verdict so far.
using Property = Judgement (*)(const Subject& subject, Verdict so_far, const Context& context);
constexpr auto properties = std::to_array<Property>({
    [](const Subject& subject, Verdict so_far, const Context& context) {
      const bool wanted =
          is_error(so_far) || (context.effort.tries_conventions && !subject.is_huge());
      return wanted && context.traits.layouts && has_conventions(subject, context)
                 ? judge_uninitialised_memory(subject)
                 : nothing_checked();
    },
    [](const Subject& subject, Verdict so_far, const Context& context) {
      const bool wanted =
          context.effort.tries_conventions && !is_error(so_far) && so_far != Verdict::out_of_domain;
      return wanted && has_conventions(subject, context)
                 ? judge_conventions(subject, context.traits)
                 : nothing_checked();
    },
    [](const Subject& subject, Verdict so_far, const Context&) {
      return so_far == Verdict::ok || so_far == Verdict::inconclusive
                 ? judge_branch_at_identity(subject)
                 : nothing_checked();
    },
    [](const Subject& subject, Verdict so_far, const Context& context) {
      const bool wanted = so_far != Verdict::ok && !context.screens && context.differences;
      return wanted ? judge_curvature(subject) : nothing_checked();
    },
    [](const Subject& subject, Verdict so_far, const Context&) {
      return so_far == Verdict::ok && subject.source().batched_directions
                 ? judge_batched_directions(subject)
                 : nothing_checked();
    },
});

Judgement judge_derivative(const Subject& subject, const Context& context, ReferenceCheck* given) {
  const bool empty = subject.inputs() == 0 || subject.outputs() == 0;
  if (given != nullptr) {
    if (std::optional<Judgement> unlike = given->unlike_results(subject)) return *std::move(unlike);
    if (!empty) return given->judge(subject, context.effort.tries_conventions);
  }
  const bool finite = all_finite(subject.value());
  Judgement judgement;
  if (empty) {
    if (finite) judgement = judge_empty(subject);
  } else if (finite || !context.screens) {
    judgement = !context.differences ? judge_agreement(subject)
                : context.screens
                    ? screen_jacobian(subject, context.effort.rounding, context.effort.widens_rules)
                    : judge_jacobian(subject, context.effort.longest_side, context.effort.rounding);
  }
  // If a result is not finite, the case is out of the domain, unless a finite entry is wrong.
  if (finite || is_error(judgement.verdict)) return judgement;
  return out_of_domain(subject.order() == 1 ? "a result is not finite"
                                            : "a lower derivative is not finite");
}

Judgement judge_subject(const Subject& subject, const Context& context, ReferenceCheck* given) {
  Judgement judgement = judge_derivative(subject, context, given);
  if (judgement.suspicion || is_fatal(judgement.verdict) ||
      judgement.verdict == Verdict::unsupported)
    return judgement;
  for (const Property property : properties) {
    Judgement found = property(subject, judgement.verdict, context);
    if (!found.convention.empty()) return found;  // It may be what has made the rest fail.
    combine(judgement, std::move(found));
  }
  return judgement;
}

// The subjects of the next order: each of these under each mode that works.
std::vector<Subject> derived(const std::vector<Subject>& subjects, Judgement& failures) {
  std::vector<Subject> next;
  for (const Subject& subject : subjects) {
    for (const Mode mode : both_modes) {
      Subject inner = subject.derived(mode);
      if (inner.status() == Status::ok) {
        next.push_back(std::move(inner));
      } else if (inner.status() != Status::unsupported) {
        combine(failures, inconclusive("a lower derivative fails for a random direction"));
      }
    }
  }
  return next;
}

// Ends at the lowest order that does not pass.
Judgement judge_orders(Target& target, Function& function, const Case& c, const Context& context) {
  const Values& values = function.values();
  if (values.status != Status::ok) return failure_of(values);
  if (c.wrt.empty())
    return {.verdict = Verdict::unsupported, .detail = "no float input is differentiated"};
  if (std::ranges::none_of(values.tensors, is_float, &Tensor::dtype))
    return {.verdict = Verdict::unsupported, .detail = "no result is a float"};
  std::vector<Subject> subjects;
  subjects.emplace_back(function, c, &target);
  const auto given =
      target.reference() != nullptr ? std::make_unique<ReferenceCheck>(target, c) : nullptr;
  std::optional<Judgement> warning;
  Checked checked{.left_out = values.left_out, .unmet = values.unmet};
  for (int order = 1;; ++order) {
    Judgement judgement = nothing_checked();
    if (order > 1) subjects = derived(subjects, judgement);
    for (const Subject& subject : subjects)
      combine(judgement, judge_subject(subject, context, given.get()));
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
    if (order < c.order && (judgement.verdict == Verdict::ok || warns)) continue;
    if (warning && !is_error(judgement.verdict)) judgement = *std::move(warning);
    judgement.checked = std::move(checked);
    return judgement;
  }
}

Judgement run(Target& target, const Case& c, const Effort& effort, bool screens) {
  if (c.cut) return judge_split(target, c);
  const Context context{effort, screens, target.traits(), differences_can_judge(target, c)};
  const auto orders = [&](Function& function, const Case& part) {
    return judge_orders(target, function, part, context);
  };
  try {
    const math::BigFloat::Budget budget(effort.exact_seconds);
    return c.vmap.empty() ? orders(*target.bind(c), c) : judge_mapped(target, c, orders);
  } catch (const math::BigFloat::OverBudget&) {
    return inconclusive("the exact reference would take too long");
  }
}

}  // namespace

Judgement screen(Target& target, const Case& c, const Effort& effort) {
  return run(target, c, effort, true);
}

Judgement judge(Target& target, const Case& c, const Effort& effort) {
  return run(target, c, effort, false);
}

}  // namespace jacfuzz
