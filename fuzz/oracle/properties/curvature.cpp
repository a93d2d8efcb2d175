#include <numeric>

#include "oracle/measure/second_differences.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int curvature_purpose = 30;
// The share and the floor by which a mode must miss a curvature.
constexpr double wrong_curvature = 0.02;
constexpr double least_wrong_curvature = 1e-3;

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

Judgement judge_curvature(const Subject& subject) {
  Judgement total = nothing_checked();
  if (subject.order() != 2 || !subject.finite_inputs()) return total;
  const Subject function = subject.underived();
  Matrix directions = function.proportional_directions(4, curvature_purpose);
  round_to(function.dtype(), directions.data);
  const Matrix direction = repeated(directions.row(0), 1);
  const std::vector<double> along = consistent_curvatures(function, std::move(directions));
  if (along.empty()) return total;
  Random random = function.random(curvature_purpose);
  const Matrix weights = function.random_directions(Mode::reverse, 1, random);
  const double expected = dot(weights.data, along);
  const Tolerance& stated = subject.tolerance();
  const double slack = ((wrong_curvature + stated.relative) * largest_magnitude(along) +
                        least_wrong_curvature + stated.absolute) *
                       std::sqrt(function.outputs());

  // Every nesting can give the weighted sum of the outputs' curvatures.
  const Mode inner_mode = subject.nesting(Mode::reverse)[1];
  const bool inner_forward = inner_mode == Mode::forward;
  const Subject inner = function.derived(inner_mode, inner_forward ? direction : weights);
  for (const Mode mode : both_modes) {
    const auto claimed = [&](bool wide) {
      const bool forward = mode == Mode::forward;
      const Answer answer =
          inner.derivative(mode, inner_forward && !forward ? weights : direction, {.wide = wide});
      return usable(answer) ? dot(answer.results.data,
                                  inner_forward && forward ? weights.data : direction.data)
                            : expected;
    };
    const double native = claimed(false);
    const bool finite = std::isfinite(native);
    const double got = finite ? claimed(true) : native;
    if (finite && !(std::abs(got - expected) > slack)) continue;
    Judgement wrong =
        against(subject, mode, finite ? Verdict::wrong_gradient : Verdict::nonfinite_gradient);
    wrong.witness = {mode, along_a_direction, {along_a_direction}, got, expected};
    combine(total, std::move(wrong));
  }
  return !is_error(total.verdict) || second_differences_hold(function) ? total : nothing_checked();
}

}  // namespace jacfuzz
