#include "oracle/reference/ladder.h"

#include <algorithm>

namespace jacfuzz {
namespace {

constexpr double least_step_in_ulps = 2;

Extent extent_of(const Subject& subject, std::span<const double> direction, DType precision) {
  Extent extent;
  const FloatLimits type = limits(precision);
  for (int j = 0; j < subject.inputs(); ++j) {
    if (direction[j] == 0) continue;
    const double x = std::abs(subject.point()[j]);
    const double pace = std::abs(direction[j]);
    extent.unit = std::min(extent.unit, std::max(x, 1.0) / pace);
    if (x != 0) {
      const double ulp = type.epsilon * std::max(x, type.min_normal);
      extent.bottom = std::max(extent.bottom, least_step_in_ulps * ulp / pace);
    }
    extent.anchor = std::max(extent.anchor, x / pace);
    extent.largest = std::max(extent.largest, x);
    extent.lead = j;
    ++extent.moved;
  }
  return extent;
}

}  // namespace

void add_steps(std::vector<double>& steps, double from, double to, double ratio) {
  double step = std::min(from, steps.back() / ratio);
  while (step >= to && step > 0) {
    steps.push_back(step);
    step /= ratio;
  }
}

Estimates descend(const Reference& reference, const Matrix& directions,
                  std::span<const int> outputs, const Descent& descent) {
  const Subject& subject = reference.subject();
  Estimates all(directions.rows, static_cast<int>(outputs.size()));
  for (int row = 0; row < directions.rows; ++row) {
    const auto direction = directions.row(row);
    const Extent extent = extent_of(subject, direction, reference.precision());
    if (extent.moved == 0) {
      std::ranges::fill(all.row(row), Estimate{.best = {0, 0}, .cautious = {0, 0}});
      continue;
    }
    const std::vector<double> steps = descent.steps(extent);
    const int count = static_cast<int>(steps.size());
    Matrix points = repeated(subject.point(), 2 * count + 1);
    Ladder ladder;
    for (int lane = 1; lane <= 2 * count; ++lane) {
      double step = lane <= count ? steps[lane - 1] : -steps[lane - 1 - count];
      for (int j = 0; j < points.cols; ++j) {
        if (direction[j] == 0) continue;
        const double x = points(0, j) + step * direction[j];
        points(lane, j) = reference.wide() ? x : round_to(subject.input_dtype(j), x);
      }
      const int j = extent.lead;
      if (extent.moved == 1) step = (points(lane, j) - points(0, j)) / direction[j];
      (lane <= count ? ladder.right : ladder.left).steps.push_back(step);
    }

    const Answer answer = subject.values_around(points, reference.wide());
    ladder.right.values.resize(count);
    ladder.left.values.resize(count);
    for (int col = 0; col < all.cols; ++col) {
      if (answer.status != Status::ok) {
        all(row, col).kind = Estimate::Kind::outside;
        continue;
      }
      const int i = outputs[col];
      ladder.centre = answer.results(0, i);
      for (int k = 0; k < count; ++k) {
        ladder.right.values[k] = answer.results(1 + k, i);
        ladder.left.values[k] = answer.results(1 + count + k, i);
      }
      all(row, col) = descent.read(ladder, extent, col);
    }
  }
  return all;
}

}  // namespace jacfuzz
