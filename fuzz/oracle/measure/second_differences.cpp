#include "oracle/measure/second_differences.h"

#include "oracle/measure/directional.h"
#include "oracle/measure/rounding.h"
#include "oracle/measure/smoothness.h"

namespace jacfuzz {
namespace {

constexpr std::array spacings{0.0031, -0.0031, 0.00043, -0.00043};
// A one-sided second derivative, with an error of the step cubed.
constexpr std::array stencil{35 / 12.0, -104 / 12.0, 114 / 12.0, -56 / 12.0, 11 / 12.0};

// Their noise on values of size 1, and the share by which two of them may differ.
constexpr double curvature_noise = 1e-7;
constexpr double same_curvature = 1e-4;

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

}  // namespace

std::vector<double> consistent_curvatures(const Subject& subject, Matrix directions) {
  // With large or small inputs these steps would pass over a feature, or see none.
  constexpr double reach = 100;
  if (subject.status() != Status::ok || subject.exact() != nullptr ||
      subject.largest_input() > reach || subject.smallest_input() < 1 / reach)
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

double second_derivative(const Subject& subject, int output, int first, int second) {
  const auto unit = [&](int j) { return std::max(std::abs(subject.point()[j]), 1.0); };
  // Along the sum of the two axes and along their difference, which is zero if they are one axis.
  std::array<Matrix, 2> curvatures;
  for (int k = 0; k < 2; ++k) {
    std::vector<double> direction(subject.inputs());
    direction[first] = unit(first) / 2;
    direction[second] += (k == 0 ? 1 : -1) * unit(second) / 2;
    curvatures[k] = curvatures_along(subject, direction);
    if (curvatures[k].rows == 0) return NAN;
  }
  const auto at = [&](int row) { return curvatures[0](row, output) - curvatures[1](row, output); };
  const double blur = curvature_noise * std::max(1.0, std::abs(subject.value()[output]));
  for (int row = 1; row < std::ssize(spacings); ++row) {
    if (std::abs(at(row) - at(0)) > same_curvature * std::abs(at(0)) + blur) return NAN;
  }
  const double area = unit(first) * unit(second);
  if (blur > same_curvature * std::max(std::abs(at(0)), area)) return NAN;
  return std::abs(at(0)) <= blur ? 0 : at(0) / area;
}

bool second_differences_hold(const Subject& subject) {
  const std::unique_ptr<Reference> reference = make_reference(subject);
  return !reference->coarse() && !reference->allowing_for_rounding() && !rounds_to_half(subject) &&
         smoothness_around(*reference) == Smoothness::smooth &&
         check_directions(*reference, 0).passed.any();
}

}  // namespace jacfuzz
