#include "oracle/properties/value.h"

#include "oracle/decide/tolerances.h"
#include "oracle/measure/rounding.h"
#include "oracle/properties/combine.h"

namespace jacfuzz {

Witness largest_difference(Mode mode, std::span<const double> plain,
                           std::span<const double> other) {
  std::size_t worst = 0;
  const auto gap = [&](std::size_t i) {
    if (!std::isfinite(plain[i])) return 0.0;
    return std::isnan(other[i]) ? HUGE_VAL : std::abs(plain[i] - other[i]);
  };
  for (std::size_t i = 0; i < plain.size(); ++i) worst = gap(i) > gap(worst) ? i : worst;
  return {mode, static_cast<int>(worst), {}, other[worst], plain[worst]};
}

Judgement judge_primal(const Subject& subject, Mode mode) {
  if (subject.is_random()) return not_repeatable();
  Random random = subject.random(0);
  const Matrix seed = subject.random_seeds(mode, 1, random);
  // Rounding inside may differ under a transform. It scatters when the input is perturbed, and f64
  // removes it.
  const double epsilon = limits(subject.dtype()).epsilon;
  std::optional<Judgement> found;
  for (const double factor : {1.0, 1 + 3 * epsilon, 1 - 5 * epsilon}) {
    const Matrix point = times(repeated(subject.point(), 1), factor);
    Answer plain = subject.values_at(point, true);
    Answer transformed = subject.derivative_at(point, mode, seed, {.wide = true});
    DType dtype = DType::f64;
    if (!usable(plain) || !usable(transformed)) {
      plain = subject.values_at(point, false);
      transformed = subject.derivative_at(point, mode, seed, {});
      dtype = subject.dtype();
    }
    if (!usable(plain) || !usable(transformed) ||
        !subject.values_differ(plain.results.data, transformed.primal, dtype)) {
      return {};
    }
    // Even in f64 the function may round inside.
    const auto differs_in = [&](DType inside) {
      return subject.values_differ(plain.results.data, transformed.primal, inside);
    };
    if (!differs_in(DType::bf16) &&
        !differs_in(rounding_inside(subject, dtype, dtype == DType::f64)))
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
