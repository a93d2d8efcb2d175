#include "oracle/properties/linearity.h"

#include "oracle/combine.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

constexpr int linearity_purpose = 10;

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

// One way to ask a mode, and the error that rounding leaves there.
struct Probe {
  Arithmetic arithmetic;
  double relative;
  double absolute;
};

// Rows 0 and 1 are the results of a seed and of its opposite. Gives, for each of their elements,
// the sign of its error if that is more than rounding, and otherwise 0.
std::vector<int> departures(const Matrix& results, const Expectation& expected,
                            const Probe& probe) {
  const double floor = probe.relative * largest_magnitude(expected.terms) / 8 + probe.absolute;
  std::vector<int> signs;
  for (int k = 0; k < results.cols; ++k) {
    const double slack = probe.relative * expected.terms[k] + floor;
    for (const double result : {results(0, k), -results(1, k)}) {
      // A sum that overflows on its way is not a rule's fault, so only finite results count.
      const double error = std::isfinite(result) ? result - expected.values[k] : 0;
      signs.push_back(std::abs(error) > slack ? (error > 0 ? 1 : -1) : 0);
    }
  }
  return signs;
}

// Without a Jacobian the seed is split in two, whose results must add up.
std::vector<int> departures(const Subject& subject, Mode mode, const Matrix* jacobian,
                            const Probe& probe, double factor) {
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
  for (double& element : seeds.data) element *= factor;
  const Answer answer = subject.derivative(mode, seeds, probe.arithmetic);
  if (!usable(answer)) return {};
  if (jacobian != nullptr)
    return departures(answer.results, expect(mode, *jacobian, seeds.row(0)), probe);
  Expectation expected;
  for (int k = 0; k < answer.results.cols; ++k) {
    expected.values.push_back(2 * answer.results(2, k) + answer.results(3, k));
    expected.terms.push_back(2 * std::abs(answer.results(2, k)) + std::abs(answer.results(3, k)));
  }
  return departures(answer.results, expected, probe);
}

bool departs(std::span<const int> signs) {
  return std::ranges::count(signs, 0) < std::ssize(signs);
}

// Rounding changes with a factor on the seed and with a nudge of the point, and a rule that is not
// linear stays off the same way.
bool stays_nonlinear(const Subject& subject, Mode mode, const Block* whole, const Probe& probe) {
  constexpr int trials = 16;
  std::vector<int> common;
  for (int trial = 0; trial < trials; ++trial) {
    const double factor = 1 + 0.0237 * trial;
    std::vector<double> point(subject.point().begin(), subject.point().end());
    for (double& x : point) x *= 1 + (subject.exact() != nullptr ? 0 : (factor - 1) / 8);
    const Subject nudged = subject.moved(point);
    if (nudged.status() != Status::ok || !all_finite(nudged.value())) continue;
    const Answer units =
        whole != nullptr ? claim(nudged, mode, *whole, probe.arithmetic) : Answer{};
    if (!usable(units)) return false;
    const std::vector<int> signs =
        departures(nudged, mode, whole != nullptr ? &units.results : nullptr, probe, factor);
    if (common.empty()) common = signs;
    for (std::size_t k = 0; k < common.size(); ++k) {
      if (signs.empty() || signs[k] != common[k]) common[k] = 0;
    }
    if (!departs(common)) return false;
  }
  return departs(common);
}

// The best arithmetic that the target has.
Probe finest(const Comparison& comparison, Mode mode) {
  const Subject& subject = comparison.subject();
  if (comparison.has_exact_rules()) {
    return {{.bits = 4 * subject.scale().exponent + 256},
            noise::nonlinear(true),
            noise::of_exact_rules};
  }
  const double terms = std::max(
      {subject.largest_input(), largest_magnitude(subject.value()), 1 / subject.smallest_input()});
  const DType dtype = comparison.working_dtype(mode);
  // Even in f64 a black box may compute a part in f32.
  const double rounding = std::max(noise::single_precision, noise::inherited(dtype));
  const double of_inputs = rounding * std::pow(subject.largest_input(), subject.order() + 1);
  if (dtype == DType::f64) {
    return {{.wide = true},
            noise::nonlinear(false),
            std::max({noise::between_rules, noise::of_reordering * std::pow(terms, subject.order()),
                      of_inputs})};
  }
  return {{.wide = comparison.widened(mode)},
          std::max(noise::nonlinear(false), 4 * noise::resolution(dtype)),
          rounding * std::pow(terms, subject.order())};
}

}  // namespace

Judgement judge_linearity(const Comparison& comparison, Mode mode) {
  const Subject& subject = comparison.subject();
  const Block& block = comparison.block();
  const bool whole = block.rows() == subject.inputs() && block.cols() == subject.outputs();
  const Tolerance& stated = subject.source().tolerance;
  const DType dtype = comparison.native_dtype();
  const Probe native{
      {}, noise::resolution(dtype) + stated.relative, noise::inherited(dtype) + stated.absolute};
  if (!departs(departures(subject, mode, whole ? &comparison.native(mode) : nullptr, native, 1)))
    return {};

  Probe best = finest(comparison, mode);
  best.relative += stated.relative;
  best.absolute += stated.absolute;
  if (!stays_nonlinear(subject, mode, whole ? &block : nullptr, best)) return {};
  if (!subject.repeatable(repeats_before_convicting)) return not_repeatable();
  return against(subject, mode, Verdict::wrong_gradient,
                 mode == Mode::forward ? "the rule is not linear in its tangent"
                                       : "the rule is not linear in its cotangent");
}

}  // namespace jacfuzz
