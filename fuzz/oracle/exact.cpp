#include "oracle/reference.h"

namespace jacfuzz {

// The step lies 64 bits below the smallest intermediate, and the precision leaves 96 bits of a
// slope after the largest has cancelled.
ExactPlan ExactPlan::resolving(int exponent, double smallest) {
  const int extra = std::max(0, -std::ilogb(std::clamp(smallest, 0x1p-1000, 1.0)) - 16);
  return {2 * exponent + 160 + 2 * extra, exponent + 64 + extra, std::ldexp(1.0, -56 - extra)};
}

ExactPlan ExactPlan::finer() const { return {2 * bits + step_bits / 2, 2 * step_bits, floor}; }

Reference exact_differences(const Subject& subject, const Matrix& directions,
                            std::span<const int> outputs, const ExactPlan& plan) {
  const auto [left, right, gaps] = subject.slopes(directions, plan.bits, plan.step_bits);
  Reference reference(directions.rows, static_cast<int>(outputs.size()));
  for (int row = 0; row < reference.rows; ++row) {
    for (int col = 0; col < reference.cols; ++col) {
      const int i = outputs[col];
      const double gap = std::abs(gaps(row, i));
      const double slope = left(row, i) / 2 + right(row, i) / 2;
      Estimate& estimate = reference(row, col);
      estimate.best = {slope, plan.floor + gap};
      if (!std::isfinite(slope)) {
        const bool one_sided = !std::isnan(left(row, i)) && left(row, i) != right(row, i);
        estimate.kind = one_sided ? Estimate::Kind::jump : Estimate::Kind::outside;
      } else if (gap > 1e-9 * std::abs(slope) + plan.floor) {
        // Only a jump gives a slope near the reciprocal of the step.
        const bool jumps = std::ilogb(gap) > plan.step_bits - 48;
        estimate.kind = jumps ? Estimate::Kind::jump : Estimate::Kind::kink;
      }
    }
  }
  return reference;
}

}  // namespace jacfuzz
