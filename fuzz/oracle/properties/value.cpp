#include "oracle/measure/rounding.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

// For a mode whose value differs from the plain one.
Judgement judge_primal(const Subject& subject, Mode mode) {
  if (subject.is_random()) return not_repeatable();
  Random random = subject.random(0);
  const Matrix direction = subject.random_directions(mode, 1, random);
  // Rounding inside may differ under a transform. It scatters when the input is perturbed, and f64
  // removes it.
  const double epsilon = limits(subject.dtype()).epsilon;
  std::optional<Judgement> found;
  for (const double factor : {1.0, 1 + 3 * epsilon, 1 - 5 * epsilon}) {
    const Matrix point = times(repeated(subject.point(), 1), factor);
    Answer plain = subject.values_at(point, true);
    Answer transformed = subject.derivative_at(point, mode, direction, {.wide = true});
    DType dtype = DType::f64;
    if (!usable(plain) || !usable(transformed)) {
      plain = subject.values_at(point, false);
      transformed = subject.derivative_at(point, mode, direction, {});
      dtype = subject.dtype();
    }
    const auto differs_in = [&](DType inside) {
      return subject.values_differ(plain.results.data, transformed.primal, inside);
    };
    // Even in f64 the function may round inside.
    if (!usable(plain) || !usable(transformed) || !differs_in(dtype) ||
        (!differs_in(DType::bf16) &&
         !differs_in(rounding_inside(subject, dtype, dtype == DType::f64))))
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

}  // namespace

Answers ask_modes(const Subject& subject, const Block& block) {
  Answers answers{.failures = nothing_checked()};
  for (const Mode mode : both_modes) {
    Answer answer = claim(subject, mode, block);
    Judgement judgement = usable(answer) ? Judgement{} : failure_of(subject, mode, answer);
    if (answer.status == Status::ok && primal_differs(subject, answer))
      judgement = judge_primal(subject, mode);
    if (judgement.verdict == Verdict::ok && usable(answer)) {
      answers[mode] = std::move(answer.results);
    } else if (judgement.verdict != Verdict::exception) {
      combine(answers.failures, std::move(judgement));
    } else if (subject.is_finite()) {
      answers.exceptions.push_back(std::move(judgement));
    }
  }
  return answers;
}

}  // namespace jacfuzz
