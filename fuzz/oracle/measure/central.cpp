// Estimates a slope by one central difference.
#include "oracle/measure/reference.h"

namespace jacfuzz {
namespace {

// The function is straight if the slopes of its two sides differ by less than this share. Its
// central slope is then off by less than this share of their gap.
constexpr double straight = 1e-3;
// The gap between the left and the right slope that ordinary curvature causes over a step of 1, and
// the largest gap that is put down to curvature.
constexpr double ordinary_bend = 8;
constexpr double widest_bend = 1e-4;
// The least relative error of a slope, from truncation and from the rounding of the step.
constexpr double truncation = 1e-9;

}  // namespace

std::optional<Estimates> central_differences(const Subject& subject, const Matrix& directions,
                                             std::span<const double> steps,
                                             std::span<const int> outputs) {
  Matrix points = repeated(subject.point(), 2 * directions.rows + 1);
  std::vector<double> largest_moved(directions.rows);
  for (int row = 0; row < directions.rows; ++row) {
    for (int j = 0; j < points.cols; ++j) {
      if (directions(row, j) == 0) continue;
      points(2 * row + 1, j) += steps[row] * directions(row, j);
      points(2 * row + 2, j) -= steps[row] * directions(row, j);
      largest_moved[row] = std::max(largest_moved[row], std::abs(points(0, j)));
    }
  }
  const Answer answer = subject.values_around(points, true);
  if (answer.status != Status::ok) return std::nullopt;

  Estimates all(directions.rows, static_cast<int>(outputs.size()));
  for (int row = 0; row < all.rows; ++row) {
    const double step = steps[row];
    const double size = std::max(1.0, largest_moved[row]);
    const auto centre = answer.results.row(0);
    const auto above = answer.results.row(2 * row + 1);
    const auto below = answer.results.row(2 * row + 2);
    double steepest = 0;
    for (const int i : outputs) steepest = std::fmax(steepest, std::abs(above[i] - below[i]));
    steepest /= 2 * step;
    const double bend =
        widest_bend * steepest + std::min(ordinary_bend * step / (size * size), widest_bend);
    const double blur = (truncation + DBL_EPSILON * largest_moved[row] / step) * steepest;
    for (int col = 0; col < all.cols; ++col) {
      const int i = outputs[col];
      const double right = (above[i] - centre[i]) / step;
      const double left = (centre[i] - below[i]) / step;
      const double slope = (right + left) / 2;
      const double gap = std::abs(right - left);
      const double rounding =
          noise::roundings_of_a_value * DBL_EPSILON * std::abs(centre[i]) / step;
      Estimate& estimate = all(row, col);
      estimate = {{slope, rounding + straight * gap + (right == 0 ? 0 : blur)}, step};
      if (!std::isfinite(gap)) {
        estimate.kind = Smoothness::edge;
      } else if (gap > straight * std::abs(slope) + bend + rounding) {
        estimate = {{slope, rounding + gap / 2}, step, Smoothness::kink};
      }
    }
  }
  return all;
}

}  // namespace jacfuzz
