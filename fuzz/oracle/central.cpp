#include "oracle/reference.h"

namespace jacfuzz {

std::optional<Reference> central_differences(const Subject& subject, const Block& block, bool wide,
                                             bool fine) {
  const double epsilon = limits(wide ? DType::f64 : subject.dtype()).epsilon;
  const double relative_step = wide ? 0x1p-18 : std::cbrt(epsilon);
  Matrix points = repeated(subject.point(), 2 * block.rows() + 1);
  for (int row = 0; row < block.rows(); ++row) {
    const int j = block.inputs[row];
    const double x = points(0, j);
    double step = relative_step * std::max(std::abs(x), 0x1p-5);
    if (fine) step = x == 0 ? step / 1024 : std::min(step / 1024, relative_step * std::abs(x));
    points(2 * row + 1, j) = wide ? x + step : round_to(subject.input_dtype(j), x + step);
    points(2 * row + 2, j) = wide ? x - step : round_to(subject.input_dtype(j), x - step);
  }
  const Answer answer = subject.values_around(points, wide);
  if (answer.status != Status::ok) return std::nullopt;

  Reference reference(block.rows(), block.cols());
  for (int row = 0; row < block.rows(); ++row) {
    const int j = block.inputs[row];
    const double x = points(0, j);
    const double per_right = 1 / (points(2 * row + 1, j) - x);
    const double per_left = 1 / (x - points(2 * row + 2, j));
    // The gap that a curvature of ordinary size opens where the slope itself is zero.
    const double bend = 8 / (per_right * std::max(1.0, x * x));
    const auto centre = answer.results.row(0);
    const auto above = answer.results.row(2 * row + 1);
    const auto below = answer.results.row(2 * row + 2);
    const auto estimates = reference.row(row);
    double steepest = 0;
    for (const int i : block.outputs) steepest = std::max(steepest, std::abs(above[i] - below[i]));
    steepest *= per_right / 2;
    for (int col = 0; col < block.cols(); ++col) {
      const int i = block.outputs[col];
      const double right = (above[i] - centre[i]) * per_right;
      const double left = (centre[i] - below[i]) * per_left;
      const double gap = std::abs(right - left);
      const double noise = 4 * epsilon * std::abs(centre[i]) * per_right;
      Estimate& estimate = estimates[col];
      estimate.best = {(right + left) / 2, noise + 1e-3 * gap + (right == 0 ? 0 : 1e-9 * steepest)};
      estimate.gap = gap;
      if (!std::isfinite(gap)) {
        estimate.kind = Estimate::Kind::outside;
      } else if (gap > 1e-3 * steepest + bend + noise) {
        estimate.kind = Estimate::Kind::kink;
      }
    }
  }
  return reference;
}

}  // namespace jacfuzz
