#include "oracle/reference/central.h"

#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

constexpr double relative_step = 0x1p-18;
constexpr double least_stepped_size = 0x1p-5;
constexpr double fine_factor = 0x1p-10;
constexpr double glancing_step = 0x1p-19;

// 0 if there is no such attempt.
double step_of_a_glance(const Subject& subject, int attempt) {
  const double largest = largest_magnitude(subject.point());
  const double step = glancing_step * (largest > 0 ? largest : 1);
  // Inputs that are all large or all small need not be the scale on which the function varies.
  const bool off_scale = std::abs(std::log2(step / glancing_step)) > 6;
  const std::array steps = off_scale ? std::array{step, glancing_step, step / 48, step * 24}
                                     : std::array{step, step / 48, step * 24, 0.0};
  return attempt < std::ssize(steps) ? steps[attempt] : 0;
}

}  // namespace

std::optional<Estimates> central_differences(const Subject& subject, const Block& block,
                                             bool fine) {
  Matrix points = repeated(subject.point(), 2 * block.rows() + 1);
  for (int row = 0; row < block.rows(); ++row) {
    const int j = block.inputs[row];
    const double x = points(0, j);
    double step = relative_step * std::max(std::abs(x), least_stepped_size);
    if (fine) step *= fine_factor;
    if (fine && x != 0) step = std::min(step, relative_step * std::abs(x));
    points(2 * row + 1, j) = x + step;
    points(2 * row + 2, j) = x - step;
  }
  const Answer answer = subject.values_around(points, true);
  if (answer.status != Status::ok) return std::nullopt;

  Estimates all(block.rows(), block.cols());
  for (int row = 0; row < block.rows(); ++row) {
    const int j = block.inputs[row];
    const double x = points(0, j);
    const double per_right = 1 / (points(2 * row + 1, j) - x);
    const double per_left = 1 / (x - points(2 * row + 2, j));
    const double bend = noise::ordinary_bend / (per_right * std::max(1.0, x * x));
    const auto centre = answer.results.row(0);
    const auto above = answer.results.row(2 * row + 1);
    const auto below = answer.results.row(2 * row + 2);
    const auto estimates = all.row(row);
    double steepest = 0;
    for (const int i : block.outputs) steepest = std::max(steepest, std::abs(above[i] - below[i]));
    steepest *= per_right / 2;
    for (int col = 0; col < block.cols(); ++col) {
      const int i = block.outputs[col];
      const double right = (above[i] - centre[i]) * per_right;
      const double left = (centre[i] - below[i]) * per_left;
      const double gap = std::abs(right - left);
      const double rounding =
          noise::roundings_of_a_value * DBL_EPSILON * std::abs(centre[i]) * per_right;
      Estimate& estimate = estimates[col];
      estimate.best = {(right + left) / 2, rounding + noise::straight * gap +
                                               (right == 0 ? 0 : noise::truncation * steepest)};
      estimate.gap = gap;
      if (!std::isfinite(gap)) {
        estimate.kind = Estimate::Kind::outside;
      } else if (gap > noise::straight * steepest + bend + rounding) {
        estimate.kind = Estimate::Kind::kink;
      }
    }
  }
  return all;
}

std::optional<Estimates> Reference::first_look(const Block& block, const Need& /*need*/) const {
  return central_differences(subject_, block, false);
}

std::vector<Slope> Reference::glance(std::span<const double> direction, Range outputs,
                                     int attempt) const {
  const double step = step_of_a_glance(subject_, attempt);
  if (step == 0) return {};
  Matrix points = repeated(subject_.point(), 3);
  for (int j = 0; j < points.cols; ++j) {
    points(1, j) += step * direction[j];
    points(2, j) -= step * direction[j];
  }
  const Answer answer = subject_.values_around(points, true);
  std::vector<Slope> slopes(subject_.outputs(), {.vague = true});
  // The step itself is rounded into the inputs.
  const double blur = DBL_EPSILON * largest_magnitude(subject_.point()) / step;
  if (answer.status != Status::ok || blur > noise::resolution(DType::f64)) return slopes;

  double scale = 0;
  for (int i = outputs.first; i < outputs.last; ++i) {
    const double centre = answer.results(0, i);
    const double right = (answer.results(1, i) - centre) / step;
    const double left = (centre - answer.results(2, i)) / step;
    const double value = (right + left) / 2;
    slopes[i].best = {value, noise::roundings_of_a_value * DBL_EPSILON * std::abs(centre) / step +
                                 blur * std::abs(value)};
    slopes[i].gap = std::abs(right - left);
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  const double clear = scale > 0 ? noise::clear * scale : noise::negligible_slope(DType::f64);
  for (int i = outputs.first; i < outputs.last; ++i) {
    Reading& best = slopes[i].best;
    const double bend = noise::straight * std::abs(best.value) + noise::noticeable * scale +
                        best.bound + std::min(noise::ordinary_bend * step, noise::noticeable);
    slopes[i].vague = !(slopes[i].gap <= bend && best.bound <= clear);
    best.bound += noise::straight * slopes[i].gap;
  }
  return slopes;
}

}  // namespace jacfuzz
