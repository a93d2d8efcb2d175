#include "oracle/properties/value.h"

#include "oracle/combine.h"
#include "oracle/reference/noise.h"
#include "oracle/reference/rounding.h"

namespace jacfuzz {

bool values_differ(std::span<const double> a, std::span<const double> b, DType dtype,
                   double largest_input) {
  if (a.size() != b.size()) return true;
  const double slack = noise::between_computations(
      dtype, std::max(largest_magnitude(a), largest_magnitude(b)), largest_input);
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isfinite(a[i]) && std::isfinite(slack) && !(std::abs(a[i] - b[i]) <= slack))
      return true;
  }
  return false;
}

Witness largest_difference(Mode mode, std::span<const double> plain,
                           std::span<const double> other) {
  std::size_t worst = 0;
  const auto gap = [&](std::size_t i) {
    if (!std::isfinite(plain[i])) return 0.0;
    return std::isnan(other[i]) ? HUGE_VAL : std::abs(plain[i] - other[i]);
  };
  for (std::size_t i = 0; i < plain.size(); ++i) worst = gap(i) > gap(worst) ? i : worst;
  return {mode, static_cast<int>(worst), {}, other[worst], plain[worst], false};
}

bool primal_differs(const Subject& subject, const Answer& answer) {
  return !answer.primal.empty() &&
         values_differ(subject.value(), answer.primal, subject.dtype(), subject.largest_input());
}

Judgement judge_primal(const Subject& subject, Mode mode) {
  if (!subject.repeatable(repeats_before_convicting)) return not_repeatable();
  Random random = subject.random(0);
  const Matrix seed = subject.random_seeds(mode, 1, random);
  // Rounding inside may differ under a transform. It scatters under a nudge, and f64 removes it.
  const double epsilon = limits(subject.dtype()).epsilon;
  std::optional<Judgement> found;
  for (const double factor : {1.0, 1 + 3 * epsilon, 1 - 5 * epsilon}) {
    Matrix point = repeated(subject.point(), 1);
    for (double& x : point.data) x *= factor;
    Answer plain = subject.values_at(point, true);
    Answer transformed = subject.derivative_at(point, mode, seed, {.wide = true});
    DType dtype = DType::f64;
    if (!usable(plain) || !usable(transformed)) {
      plain = subject.values_at(point, false);
      transformed = subject.derivative_at(point, mode, seed, {});
      dtype = subject.dtype();
    }
    if (!usable(plain) || !usable(transformed) ||
        !values_differ(plain.results.data, transformed.primal, dtype, subject.largest_input())) {
      return {};
    }
    // Even in f64 the function may round inside.
    const auto differs_in = [&](DType inside) {
      return values_differ(plain.results.data, transformed.primal, inside, subject.largest_input());
    };
    if (!differs_in(DType::bf16) &&
        !differs_in(rounding_inside(subject, dtype, dtype == DType::f64, true)))
      return {};
    if (found) continue;
    found = against(subject, mode, Verdict::wrong_value);
    if (plain.results.data.size() == transformed.primal.size()) {
      found->witness = largest_difference(mode, plain.results.data, transformed.primal);
    } else {
      found->detail = "the results have " + std::to_string(transformed.primal.size()) +
                      " elements instead of " + std::to_string(plain.results.data.size());
    }
  }
  return found.value_or(Judgement{});
}

}  // namespace jacfuzz
