#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int linearity_purpose = 10;
constexpr int trials = 16;
// A rule is not linear if it is off by this share. It may round to half precision inside.
constexpr double nonlinear = 0.05;

// Tests that the answers to two parts of a direction add up to the answer to the whole, and that
// negating it negates the answer. Gives the sign of each error that exceeds the tolerance, and
// otherwise 0.
std::vector<int> departures(const Subject& subject, Mode mode, bool wide, Tolerance slack,
                            double factor) {
  Random random = subject.random(linearity_purpose);
  Matrix directions = repeated(subject.random_directions(mode, 1, random).data, 4);
  for (int k = 0; k < directions.cols; ++k) {
    directions(1, k) *= -1;
    directions(k % 2 == 0 ? 3 : 2, k) = 0;
    directions(2, k) /= 2;
  }
  const Answer answer = subject.derivative(mode, times(directions, factor), {.wide = wide});
  std::vector<int> signs;
  const Matrix& results = answer.results;
  slack.relative += subject.tolerance().relative;
  slack.absolute +=
      slack.relative * largest_magnitude(results.data) / 4 + 4 * subject.tolerance().absolute;
  for (int k = 0; usable(answer) && k < results.cols; ++k) {
    const double terms = 2 * std::abs(results(2, k)) + std::abs(results(3, k));
    for (const double whole : {results(0, k), -results(1, k)}) {
      // A sum that overflows on its way is not a rule's fault, so only finite results count.
      const double error = whole - 2 * results(2, k) - results(3, k);
      const bool off =
          std::isfinite(error) && std::abs(error) > slack.relative * terms + slack.absolute;
      signs.push_back(off ? (error > 0 ? 1 : -1) : 0);
    }
  }
  return signs;
}

}  // namespace

Judgement judge_linearity(const Comparison& comparison, Mode mode) {
  const Subject& subject = comparison.subject();
  const DType dtype = comparison.precise_dtype(mode);
  const double terms =
      std::pow(std::max({subject.largest_input(), largest_magnitude(subject.value()),
                         1 / subject.smallest_input()}),
               subject.order());
  // Even in f64 a black box may compute a part in f32.
  const double of_inputs =
      noise::single_precision * std::pow(subject.largest_input(), subject.order() + 1);
  const Tolerance slack{
      .relative = std::max(nonlinear, 4 * noise::resolution(dtype)),
      .absolute = std::max({noise::between_rules, of_inputs,
                            std::max(noise::of_reordering, noise::inherited(dtype)) * terms})};
  // Rounding changes with a factor on the direction and with a small move of the point, and a rule
  // that is not linear stays off the same way.
  std::vector<int> common = departures(subject, mode, comparison.widened(mode), slack, 1);
  for (int trial = 1; std::ranges::count(common, 0) < std::ssize(common); ++trial) {
    if (trial == trials) {
      if (subject.is_random()) return not_repeatable();
      return against(subject, mode, Verdict::wrong_gradient,
                     mode == Mode::forward ? "the rule is not linear in its tangent"
                                           : "the rule is not linear in its cotangent");
    }
    const Subject moved =
        subject.moved(times(repeated(subject.point(), 1), 1 + 0.003 * trial).data);
    if (moved.status() != Status::ok || !all_finite(moved.value())) continue;
    const std::vector<int> signs =
        departures(moved, mode, comparison.widened(mode), slack, 1 + 0.0237 * trial);
    for (std::size_t k = 0; k < common.size(); ++k) {
      if (signs.empty() || signs[k] != common[k]) common[k] = 0;
    }
  }
  return {};
}

}  // namespace jacfuzz
