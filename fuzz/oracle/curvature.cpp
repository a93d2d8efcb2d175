#include "oracle/curvature.h"

#include <algorithm>

namespace jacfuzz {
namespace {

constexpr int purpose = 30;
constexpr std::array steps{0.0031, -0.0031, 0.00043, -0.00043};
// A one-sided second derivative, with an error of the step cubed.
constexpr std::array weights{35 / 12.0, -104 / 12.0, 114 / 12.0, -56 / 12.0, 11 / 12.0};

// A row for each of `steps`, and a column for each output. Empty if a value is not finite.
Matrix curvatures_along(const Subject& subject, std::span<const double> direction) {
  constexpr int reach = weights.size() - 1;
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
        curvatures(row, i) += weights[k] * change / (steps[row] * steps[row]);
      }
    }
  }
  return curvatures;
}

}  // namespace

bool is_twice_differentiable(const Subject& subject) {
  // With large or small inputs these steps would pass over a feature, or see none.
  if (subject.status() != Status::ok || subject.largest_input() > 100 ||
      subject.smallest_input() < 0.01)
    return false;
  Matrix directions = subject.proportional_directions(4, purpose);
  for (int j = 0; j < directions.cols; ++j) {
    directions(2, j) = directions(0, j) + directions(1, j);
    directions(3, j) = directions(0, j) - directions(1, j);
  }
  std::array<Matrix, 4> curvatures;
  for (int d = 0; d < directions.rows; ++d) {
    curvatures[d] = curvatures_along(subject, directions.row(d));
    if (curvatures[d].rows == 0) return false;
  }
  for (int i = 0; i < subject.outputs(); ++i) {
    double size = 0;
    for (const Matrix& along : curvatures) size = std::max(size, std::abs(along(0, i)));
    const double noise = 1e-7 * std::max(1.0, std::abs(subject.value()[i]));
    if (noise > 1e-4 || size > limits(subject.dtype()).max / 1e6 + 10) return false;
    const double slack = 1e-4 * size + noise;
    for (int row = 0; row < std::ssize(steps); ++row) {
      const auto at = [&](int d) { return curvatures[d](row, i); };
      if (std::abs(at(2) + at(3) - 2 * at(0) - 2 * at(1)) > 4 * slack) return false;
      for (const Matrix& along : curvatures) {
        if (std::abs(along(row, i) - along(0, i)) > slack) return false;
      }
    }
  }
  return true;
}

}  // namespace jacfuzz
