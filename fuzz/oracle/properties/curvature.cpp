#include <algorithm>
#include <numeric>

#include "oracle/measure/directional.h"
#include "oracle/measure/rounding.h"
#include "oracle/measure/smoothness.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int curvature_purpose = 30;
constexpr std::array spacings{0.0031, -0.0031, 0.00043, -0.00043};
// A one-sided second derivative, with an error of the step cubed.
constexpr std::array stencil{35 / 12.0, -104 / 12.0, 114 / 12.0, -56 / 12.0, 11 / 12.0};

// Their noise on values of size 1, the share by which two of them may differ, and the share and
// floor by which a mode must miss them.
constexpr double curvature_noise = 1e-7;
constexpr double same_curvature = 1e-4;
constexpr double wrong_curvature = 0.02;
constexpr double least_wrong_curvature = 1e-3;

// A row for each of `spacings`, and a column for each output. Empty if a value is not finite.
Matrix curvatures_along(const Subject& subject, std::span<const double> direction) {
  constexpr int reach = stencil.size() - 1;
  Matrix points = repeated(subject.point(), 1 + reach * spacings.size());
  for (int lane = 1; lane < points.rows; ++lane) {
    const double distance = spacings[(lane - 1) / reach] * (1 + (lane - 1) % reach);
    for (int j = 0; j < points.cols; ++j) points(lane, j) += distance * direction[j];
  }
  const Answer answer = subject.values_around(points, true);
  if (answer.status != Status::ok || !all_finite(answer.results.data)) return {};
  Matrix curvatures(spacings.size(), subject.outputs());
  for (int row = 0; row < curvatures.rows; ++row) {
    for (int i = 0; i < curvatures.cols; ++i) {
      for (int k = 1; k <= reach; ++k) {
        const double change = answer.results(row * reach + k, i) - answer.results(0, i);
        curvatures(row, i) += stencil[k] * change / (spacings[row] * spacings[row]);
      }
    }
  }
  return curvatures;
}

// Of each output along the first direction, or nothing.
std::vector<double> consistent_curvatures(const Subject& subject, Matrix directions) {
  // With large or small inputs these steps would pass over a feature, or see none.
  constexpr double reach = 100;
  if (subject.status() != Status::ok || subject.largest_input() > reach ||
      subject.smallest_input() < 1 / reach)
    return {};
  for (int j = 0; j < directions.cols; ++j) {
    directions(2, j) = directions(0, j) + directions(1, j);
    directions(3, j) = directions(0, j) - directions(1, j);
  }
  std::array<Matrix, 4> curvatures;
  for (int d = 0; d < directions.rows; ++d) {
    curvatures[d] = curvatures_along(subject, directions.row(d));
    if (curvatures[d].rows == 0) return {};
  }
  for (int i = 0; i < subject.outputs(); ++i) {
    double size = 0;
    for (const Matrix& along : curvatures) size = std::max(size, std::abs(along(0, i)));
    const double blur = curvature_noise * std::max(1.0, std::abs(subject.value()[i]));
    if (blur > same_curvature || reach * size > noise::largest_fitting(subject.range())) return {};
    const double slack = same_curvature * size + blur;
    for (int row = 0; row < std::ssize(spacings); ++row) {
      const auto at = [&](int d) { return curvatures[d](row, i); };
      if (std::abs(at(2) + at(3) - 2 * at(0) - 2 * at(1)) > 4 * slack) return {};
      for (const Matrix& along : curvatures) {
        if (std::abs(along(row, i) - along(0, i)) > slack) return {};
      }
    }
  }
  const auto finest = curvatures[0].row(spacings.size() - 1);
  return {finest.begin(), finest.end()};
}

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
  const Matrix weights = function.random_seeds(Mode::reverse, 1, random);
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
    if (!std::isfinite(claimed(false))) {
      combine(total, against(subject, mode, Verdict::nonfinite_gradient));
    } else if (std::abs(claimed(true) - expected) > slack) {
      combine(total, against(subject, mode, Verdict::wrong_gradient));
    }
  }
  if (!is_error(total.verdict)) return total;
  // No second derivative is owed without a first, and rounding inside would spoil the differences.
  const std::unique_ptr<Reference> reference = make_reference(function);
  const bool stands = reference->precision() == DType::f64 && !reference->allowing_for_rounding() &&
                      !rounds_to_half(function) &&
                      smoothness_around(*reference) == Smoothness::smooth &&
                      check_directions(*reference, 0).passed.any();
  return stands ? total : nothing_checked();
}

}  // namespace jacfuzz
