#include "oracle/reference/curvature.h"

#include <algorithm>
#include <numeric>

#include "oracle/combine.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

constexpr int purpose = 30;
constexpr std::array steps{0.0031, -0.0031, 0.00043, -0.00043};
// A one-sided second derivative, with an error of the step cubed.
constexpr std::array stencil{35 / 12.0, -104 / 12.0, 114 / 12.0, -56 / 12.0, 11 / 12.0};

// A row for each of `steps`, and a column for each output. Empty if a value is not finite.
Matrix curvatures_along(const Subject& subject, std::span<const double> direction) {
  constexpr int reach = stencil.size() - 1;
  Matrix points = repeated(subject.point(), 1 + reach * steps.size());
  for (int lane = 1; lane < points.rows; ++lane) {
    const double distance = steps[(lane - 1) / reach] * (1 + (lane - 1) % reach);
    for (int j = 0; j < points.cols; ++j) points(lane, j) += distance * direction[j];
  }
  const Answer answer = subject.values_around(points, true);
  if (answer.status != Status::ok || !all_finite(answer.results.data)) return {};
  Matrix curvatures(steps.size(), subject.outputs());
  for (int row = 0; row < curvatures.rows; ++row) {
    for (int i = 0; i < curvatures.cols; ++i) {
      for (int k = 1; k <= reach; ++k) {
        const double change = answer.results(row * reach + k, i) - answer.results(0, i);
        curvatures(row, i) += stencil[k] * change / (steps[row] * steps[row]);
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
    const double blur = noise::of_curvature * std::max(1.0, std::abs(subject.value()[i]));
    if (blur > noise::same_curvature || reach * size > noise::largest_fitting(subject.range()))
      return {};
    const double slack = noise::same_curvature * size + blur;
    for (int row = 0; row < std::ssize(steps); ++row) {
      const auto at = [&](int d) { return curvatures[d](row, i); };
      if (std::abs(at(2) + at(3) - 2 * at(0) - 2 * at(1)) > 4 * slack) return {};
      for (const Matrix& along : curvatures) {
        if (std::abs(along(row, i) - along(0, i)) > slack) return {};
      }
    }
  }
  const auto finest = curvatures[0].row(steps.size() - 1);
  return {finest.begin(), finest.end()};
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

Curvature::Curvature(Subject function) : function_(std::move(function)) {
  Matrix directions = function_.proportional_directions(4, purpose);
  round_to(function_.dtype(), directions.data);
  direction_ = repeated(directions.row(0), 1);
  along_ = consistent_curvatures(function_, std::move(directions));
}

// Every nesting can give the weighted sum of the outputs' curvatures. A mode that cannot be asked
// gets the benefit of the doubt.
double Curvature::claimed(const Nesting& nesting, const Matrix& weights, bool wide) const {
  const bool inner_forward = nesting[1] == Mode::forward;
  const bool outer_forward = nesting[0] == Mode::forward;
  const Subject inner = function_.derived(nesting[1], inner_forward ? direction_ : weights);
  const Answer answer = inner.derivative(
      nesting[0], inner_forward && !outer_forward ? weights : direction_, {.wide = wide});
  if (!usable(answer)) return dot(weights.data, along_);
  return dot(answer.results.data, inner_forward && outer_forward ? weights.data : direction_.data);
}

Verdict Curvature::judge(const Nesting& nesting) const {
  if (along_.empty()) return Verdict::inconclusive;
  Random random = function_.random(purpose);
  const Matrix weights = function_.random_seeds(Mode::reverse, 1, random);
  if (!std::isfinite(claimed(nesting, weights, false))) return Verdict::nonfinite_gradient;
  const double error = std::abs(claimed(nesting, weights, true) - dot(weights.data, along_));
  const Tolerance& stated = function_.source().tolerance;
  const double slack = (noise::wrong_curvature + stated.relative) * largest_magnitude(along_) +
                       noise::least_wrong_curvature + stated.absolute;
  return error > slack * std::sqrt(function_.outputs()) ? Verdict::wrong_gradient : Verdict::ok;
}

}  // namespace jacfuzz
