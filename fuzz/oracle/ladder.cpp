// Chooses the steps of a black box's finite differences, and takes them.
#include <algorithm>

#include "oracle/slopes.h"

namespace jacfuzz {
namespace {

constexpr double narrowest_feature = 1e-40;
// A value that stays at a round number may be rounded, or just flat. These multiples of the point,
// one near it and two out of any saturation, tell which.
constexpr std::array scalings{1.0137, 0.137, 0.0137};

// The extent of a ladder, in multiples of its direction.
struct Extent {
  double top = INFINITY;
  double bottom = 0;   // A few units in the last place; 0 if only zeros move.
  double anchor = 0;   // The step that is as large as what it moves.
  double largest = 0;  // Of the moved inputs.
  int moved = 0;
  int lead = 0;  // One of them.
};

Extent extent_of(const Subject& subject, std::span<const double> direction, DType dtype) {
  Extent extent;
  const FloatLimits type = limits(dtype);
  for (int j = 0; j < subject.inputs(); ++j) {
    if (direction[j] == 0) continue;
    const double x = std::abs(subject.point()[j]);
    const double pace = std::abs(direction[j]);
    // Not a power of two, which would land on the same place in every stair and period.
    extent.top = std::min(extent.top, std::max(x, 1.0) * 0.1171 / pace);
    if (x != 0) {
      extent.bottom =
          std::max(extent.bottom, 3 * type.epsilon * std::max(x, type.min_normal) / pace);
    }
    extent.anchor = std::max(extent.anchor, x / pace);
    extent.largest = std::max(extent.largest, x);
    extent.lead = j;
    ++extent.moved;
  }
  return extent;
}

std::vector<double> choose_steps(const Subject& subject, const Extent& extent, DType dtype) {
  std::vector<double> steps{extent.top};
  const auto descend = [&](double from, double to, double ratio) {
    double step = std::min(from, steps.back() / ratio);
    while (step >= std::max(to, extent.bottom) && step > 0) {
      steps.push_back(step);
      step /= ratio;
    }
  };
  const FloatLimits type = limits(dtype);
  const double anywhere = INFINITY;
  descend(anywhere, extent.top * 1e-5, type.epsilon > 1e-4 ? 2.1 : 4.1);
  descend(anywhere, extent.top * type.epsilon, dtype == DType::f64 ? 8.3 : 4.1);
  if (extent.anchor > 0) {
    descend(8 * extent.anchor, 0, dtype == DType::f64 ? 8.3 : 4.1);
    return steps;
  }
  // At zero a feature can be as narrow as a constant in the function, or as another input.
  descend(anywhere, std::max(narrowest_feature, type.min_normal), 61);
  const double smallest = subject.smallest_input();
  descend(8 * smallest, std::max(smallest * type.epsilon, type.min_normal), 17);
  return steps;
}

}  // namespace

Reference ladder_differences(const Subject& subject, const Matrix& directions,
                             std::span<const int> outputs, std::span<const double> hidden,
                             bool wide) {
  const DType dtype = wide ? DType::f64 : subject.dtype();
  Reference reference(directions.rows, static_cast<int>(outputs.size()));
  for (int row = 0; row < directions.rows; ++row) {
    const auto direction = directions.row(row);
    const Extent extent = extent_of(subject, direction, dtype);
    if (extent.moved == 0) {
      std::ranges::fill(reference.row(row), Estimate{.best = {0, 0}, .cautious = {0, 0}});
      continue;
    }
    const std::vector<double> steps = choose_steps(subject, extent, dtype);
    const int count = static_cast<int>(steps.size());
    Matrix points = repeated(subject.point(), 2 * count + 1 + scalings.size());
    Ladder ladder{
        .dtype = dtype,
        .informative_step = extent.largest > 1024 && extent.moved == 1 ? 0x1p-10 : INFINITY};
    for (int lane = 1; lane <= 2 * count; ++lane) {
      double step = lane <= count ? steps[lane - 1] : -steps[lane - 1 - count];
      for (int j = 0; j < points.cols; ++j) {
        if (direction[j] == 0) continue;
        const double x = points(0, j) + step * direction[j];
        points(lane, j) = wide ? x : round_to(subject.input_dtype(j), x);
      }
      const int j = extent.lead;
      if (extent.moved == 1) step = (points(lane, j) - points(0, j)) / direction[j];
      (lane <= count ? ladder.right : ladder.left).steps.push_back(step);
    }
    for (int k = 0; wide && k < std::ssize(scalings); ++k) {
      for (double& x : points.row(2 * count + 1 + k)) x *= scalings[k];
    }

    const Answer answer = subject.values_around(points, wide);
    ladder.right.values.resize(count);
    ladder.left.values.resize(count);
    for (int col = 0; col < reference.cols; ++col) {
      if (answer.status != Status::ok) {
        reference(row, col).kind = Estimate::Kind::outside;
        continue;
      }
      const int i = outputs[col];
      ladder.centre = answer.results(0, i);
      ladder.hidden = hidden[col];
      for (int k = 0; k < count; ++k) {
        ladder.right.values[k] = answer.results(1 + k, i);
        ladder.left.values[k] = answer.results(1 + count + k, i);
      }
      ladder.elsewhere.clear();
      for (int lane = 2 * count + 1; lane < points.rows; ++lane) {
        if (std::isfinite(answer.results(lane, i)))
          ladder.elsewhere.push_back(answer.results(lane, i));
      }
      reference(row, col) = read_slope(ladder);
    }
  }
  return reference;
}

}  // namespace jacfuzz
