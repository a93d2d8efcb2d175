#include "oracle/decide/decide.h"

namespace jacfuzz {
namespace {

struct Bound {
  double Measured::* size;
  Decision decision;
};

constexpr auto bounds = std::to_array<Bound>({
    {&Measured::between_calls, {Verdict::inconclusive, "between_calls", not_a_function}},
    {&Measured::kink, {Verdict::kink, "kink", "the slopes around the input do not converge"}},
    {&Measured::conditioning,
     {Verdict::precision_loss, "conditioning",
      "the true derivative changes as much within a few roundings of the input"}},
    {&Measured::rule_noise,
     {Verdict::precision_loss, "rule_noise", "the error lies within the rule's measured noise"}},
    {&Measured::lost_term,
     {Verdict::precision_loss, "lost_term",
      "the error is no larger than the rounding of the function's usual slopes"}},
    {&Measured::range,
     {Verdict::precision_loss, "range", "an intermediate result leaves the range of the dtype"}},
});

// Whether the estimate and the claim are about one derivative that exists.
Decision decide_on_the_reference(const Measured& m) {
  const bool finite = std::isfinite(m.claim);
  if (m.smoothness == Smoothness::edge)
    return {Verdict::out_of_domain, "edge", "the function is not finite beside the input"};
  if (m.smoothness != Smoothness::smooth)
    return {Verdict::kink, "kink", "the function is not smooth in every direction"};
  if (!m.same_function)
    return {Verdict::inconclusive, another_function, "the function has other values in f64"};
  if (!finite) {
    if (!(std::abs(m.truth.value) + m.truth.radius <= m.largest_fitting))
      return {Verdict::out_of_domain, "range", "the derivative may be too large for the dtype"};
    return {Verdict::nonfinite_gradient};
  }
  switch (m.line) {
    case LineResult::has_steps:
      return {Verdict::inconclusive, "steps",
              "the function has steps, and the derivative is right between them"};
    case LineResult::is_quantised:
      return {Verdict::inconclusive, "quantisation",
              "the function rounds inside, so short steps do not show its slope"};
    case LineResult::unresolved:
      return {Verdict::inconclusive, "unresolved",
              "finite differences can neither confirm nor refute the derivative"};
    case LineResult::refutes:
      break;
  }
  return {Verdict::wrong_gradient};
}

}  // namespace

Decision decide(const Measured& m) {
  const Decision found = decide_on_the_reference(m);
  const double excess = m.error() - m.truth.radius - m.allowance;
  for (const auto& [size, decision] : bounds) {
    const bool covers = std::isfinite(m.claim) ? m.*size >= excess : std::isinf(m.*size);
    if (covers && is_error(found.verdict)) return decision;
  }
  return found;
}

bool values_differ(std::span<const double> a, std::span<const double> b, DType dtype, double terms,
                   const Tolerance& stated) {
  if (a.size() != b.size()) return true;
  const double size = std::max(largest_magnitude(a), largest_magnitude(b));
  const double slack = (noise::resolution(dtype) + stated.relative) * size +
                       noise::inherited(dtype) * terms + stated.absolute;
  for (std::size_t i = 0; i < a.size() && std::isfinite(slack); ++i) {
    if (std::isfinite(a[i]) && !(std::abs(a[i] - b[i]) <= slack)) return true;
  }
  return false;
}

}  // namespace jacfuzz
