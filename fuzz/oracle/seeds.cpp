#include "oracle/seeds.h"

#include "oracle/combine.h"

namespace jacfuzz {
namespace {

constexpr int linearity_purpose = 10;
constexpr int batch_purpose = 11;

// What a linear rule gives for `seed`, with the size of the terms that each sum adds up.
struct Expectation {
  std::vector<double> values;
  std::vector<double> terms;
};

Expectation expect(Mode mode, const Matrix& jacobian, std::span<const double> seed) {
  const bool forward = mode == Mode::forward;
  const int length = forward ? jacobian.cols : jacobian.rows;
  Expectation expected{std::vector<double>(length), std::vector<double>(length)};
  for (int row = 0; row < jacobian.rows; ++row) {
    for (int col = 0; col < jacobian.cols; ++col) {
      const double term = jacobian(row, col) * seed[forward ? row : col];
      expected.values[forward ? col : row] += term;
      expected.terms[forward ? col : row] += std::abs(term);
    }
  }
  return expected;
}

// Rows 0 and 1 are the results of a seed and of its opposite.
bool departs(const Matrix& results, const Expectation& expected, double relative, double absolute) {
  const double floor = relative * largest_magnitude(expected.terms) / 16 + absolute;
  for (int k = 0; k < results.cols; ++k) {
    const double slack = relative * expected.terms[k] + floor;
    // A sum that overflows on its way is not a rule's fault, so only finite results count.
    for (const double result : {results(0, k), -results(1, k)}) {
      if (std::isfinite(result) && std::abs(result - expected.values[k]) > slack) return true;
    }
  }
  return false;
}

// Without a Jacobian the seed is split in two, whose results must add up.
bool is_nonlinear(const Subject& subject, Mode mode, const Matrix* jacobian, Arithmetic arithmetic,
                  double relative, double absolute) {
  Random random = subject.random(linearity_purpose);
  const Matrix seed = subject.random_seeds(mode, 1, random);
  Matrix seeds = repeated(seed.data, jacobian != nullptr ? 2 : 4);
  for (int k = 0; k < seeds.cols; ++k) {
    seeds(1, k) = -seed.data[k];
    if (jacobian == nullptr) {
      seeds(2 + random.below(2), k) = 0;
      seeds(2, k) /= 2;
    }
  }
  const Answer answer = subject.derivative(mode, seeds, arithmetic);
  if (!usable(answer)) return false;
  if (jacobian != nullptr)
    return departs(answer.results, expect(mode, *jacobian, seed.data), relative, absolute);
  Expectation expected;
  for (int k = 0; k < answer.results.cols; ++k) {
    expected.values.push_back(2 * answer.results(2, k) + answer.results(3, k));
    expected.terms.push_back(2 * std::abs(answer.results(2, k)) + std::abs(answer.results(3, k)));
  }
  return departs(answer.results, expected, relative, absolute);
}

// How the best arithmetic that the target has is asked for, and the noise that it leaves.
struct Finest {
  Arithmetic arithmetic;
  double noise;
};

Finest finest(const Subject& subject) {
  if (subject.exact() != nullptr) return {{.bits = 4 * subject.scale().exponent + 256}, 1e-14};
  const double terms = std::max(
      {subject.largest_input(), largest_magnitude(subject.value()), 1 / subject.smallest_input()});
  // Even in f64 a black box may compute a part in f32.
  return {{.wide = true},
          std::max({1e-4, 1e-12 * std::pow(terms, subject.order()),
                    1e-7 * std::pow(subject.largest_input(), subject.order() + 1)})};
}

bool batch_differs(const Matrix& looped, const Matrix& batched, double relative, double absolute) {
  if (!all_finite(looped.data)) return false;
  const double slack = relative * largest_magnitude(looped.data) + absolute;
  for (std::size_t k = 0; k < looped.data.size(); ++k) {
    if (!(std::abs(looped.data[k] - batched.data[k]) <= slack)) return true;
  }
  return false;
}

}  // namespace

Judgement judge_linearity(const Subject& subject, Mode mode, const Matrix* jacobian) {
  const Tolerance& stated = subject.source().tolerance;
  const FloatLimits type = limits(subject.dtype());
  const double relative = relative_tolerance(subject.dtype()) + stated.relative;
  if (!is_nonlinear(subject, mode, jacobian, {}, relative, 16 * type.epsilon + stated.absolute))
    return {};

  const auto [arithmetic, noise] = finest(subject);
  Answer finer;
  if (jacobian != nullptr) finer = claim(subject, mode, whole_block(subject), arithmetic);
  // A function that rounds to half precision inside is only that linear.
  const double gross = (subject.exact() != nullptr ? 1e-6 : 0.05) + stated.relative;
  if (!usable(finer) || !is_nonlinear(subject, mode, jacobian != nullptr ? &finer.results : nullptr,
                                      arithmetic, gross, noise + stated.absolute)) {
    return {};
  }
  if (!subject.repeatable(repeats_before_convicting)) return not_repeatable();
  return against(subject, mode, Verdict::wrong_gradient,
                 mode == Mode::forward ? "the rule is not linear in its tangent"
                                       : "the rule is not linear in its cotangent");
}

Judgement judge_batched_seeds(const Subject& subject, Mode mode) {
  Random random = subject.random(batch_purpose);
  const Matrix seeds = subject.random_seeds(mode, random.between(2, 3), random);
  const Answer looped = subject.derivative(mode, seeds);
  if (!usable(looped)) return {};
  const Answer batched = subject.derivative(mode, seeds, {.batched = true});
  if (batched.status == Status::unsupported) return {};
  Judgement judgement = failure_of(subject, mode, batched);
  if (usable(batched)) {
    if (!batch_differs(looped.results, batched.results, relative_tolerance(subject.dtype()), 0))
      return {};
    const Answer wide_looped = subject.derivative(mode, seeds, {.wide = true});
    const Answer wide_batched = subject.derivative(mode, seeds, {.wide = true, .batched = true});
    const double terms = std::max(subject.largest_input(), 1 / subject.smallest_input());
    if (!usable(wide_looped) || !usable(wide_batched) || terms > 1e30 ||
        !batch_differs(wide_looped.results, wide_batched.results, 1e-4,
                       1e-12 * std::pow(terms, subject.order()))) {
      return {};
    }
    if (!subject.repeatable(repeats_before_convicting)) return not_repeatable();
    judgement.verdict = all_finite(wide_batched.results.data) ? Verdict::wrong_gradient
                                                              : Verdict::nonfinite_gradient;
    judgement.detail = "a batch of seeds differs from a loop over them";
  }
  judgement.modes = {.vmap = true};
  return judgement;
}

}  // namespace jacfuzz
