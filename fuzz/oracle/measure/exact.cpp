// Differences in MPFR, which only the engine can offer.
#include "oracle/measure/reference.h"

namespace jacfuzz {
namespace {

constexpr double same_slope = 1e-9;  // Two slopes are equal within this share.

// How finely MPFR takes a difference.
struct ExactPlan {
  int bits;
  int step_bits;
  double floor;  // The absolute error of a slope.

  // Resolves slopes down to `smallest`, for a function with intermediates up to 2^±exponent. The
  // step lies 64 bits below the smallest intermediate, and the precision leaves 96 bits of a slope
  // after the largest has cancelled.
  static ExactPlan resolving(int exponent, double smallest) {
    const int extra = std::max(0, -std::ilogb(std::clamp(smallest, 0x1p-1000, 1.0)) - 16);
    return {2 * exponent + 160 + 2 * extra, exponent + 64 + extra, std::ldexp(1.0, -56 - extra)};
  }
  ExactPlan finer() const { return {2 * bits + step_bits / 2, 2 * step_bits, floor}; }
};

class ExactReference final : public Reference {
 public:
  explicit ExactReference(const Subject& subject) : Reference(subject, DType::f64, true) {}

  // A gap between the sides may be a bend that is narrower than the step, and a slope may be that
  // of a jump. Only a far smaller step tells.
  Estimates measure(const Matrix& directions, std::span<const int> outputs,
                    const Need& need) const override {
    double slowest = 1;
    for (const double pace : directions.data)
      slowest = pace != 0 ? std::min(slowest, std::abs(pace)) : slowest;
    const ExactPlan plan = ExactPlan::resolving(scale().exponent, slowest * need.smallest_slope);
    const ExactFunction::Slopes slopes = subject_.slopes(directions, plan.bits, plan.step_bits);
    Estimates all = estimates(slopes, outputs, plan);
    for (int row = 0; row < all.rows; ++row) {
      const auto has_a_gap = [](const Estimate& estimate) {
        return !estimate.smooth() && std::isfinite(estimate.slope.value);
      };
      if (!need.twice && std::ranges::none_of(all.row(row), has_a_gap)) continue;
      const ExactPlan finer_plan = plan.finer();
      const ExactFunction::Slopes finer_slopes = subject_.slopes(
          Matrix::of_row(directions.row(row)), finer_plan.bits, finer_plan.step_bits);
      const Estimates finer = estimates(finer_slopes, outputs, finer_plan);
      const bool on_a_pole = grows_with_the_precision(slopes, finer_slopes);
      for (int col = 0; col < all.cols; ++col) {
        Estimate& estimate = all(row, col);
        estimate = confirmed(estimate, finer(0, col));
        if (on_a_pole && estimate.smooth()) estimate.kind = Smoothness::edge;
      }
    }
    return all;
  }

  std::optional<Query> exact_rules(const Need& need) const override {
    const ExactPlan plan = ExactPlan::resolving(scale().exponent, need.smallest_slope);
    return Query{.bits = (need.twice ? plan.finer() : plan).bits};
  }
  bool resolves_saturation() const override { return scale().saturating; }

 private:
  const ExactFunction::Scale& scale() const {
    if (!scale_) scale_ = subject_.scale();
    return *scale_;
  }

  static Estimate confirmed(const Estimate& first, Estimate finer) {
    const double slack = first.slope.radius + same_slope * std::abs(first.slope.value);
    const bool changed =
        std::isfinite(slack) && !(finer.slope.distance(first.slope.value) <= 2 * slack);
    const bool steepens =
        finer.kind == Smoothness::kink && finer.slope.radius > 2 * first.slope.radius;
    if (changed || steepens) finer.kind = Smoothness::jump;
    return finer;
  }

  // A pole that no number hits, as that of tan, gives a value that absorbs every step.
  static bool grows_with_the_precision(const ExactFunction::Slopes& first,
                                       const ExactFunction::Slopes& finer) {
    return finer.largest_intermediate / first.largest_intermediate > 0x1p32;
  }

  static Estimates estimates(const ExactFunction::Slopes& slopes, std::span<const int> outputs,
                             const ExactPlan& plan) {
    const auto& [left, right, gaps, largest_intermediate] = slopes;
    Estimates all(left.rows, static_cast<int>(outputs.size()));
    for (int row = 0; row < all.rows; ++row) {
      for (int col = 0; col < all.cols; ++col) {
        const int i = outputs[col];
        const double slope = left(row, i) / 2 + right(row, i) / 2;
        Estimate& estimate = all(row, col);
        const double gap = std::abs(gaps(row, i));
        estimate.slope = {slope, plan.floor + gap};
        if (!std::isfinite(slope)) {
          const bool one_sided = !std::isnan(left(row, i)) && left(row, i) != right(row, i);
          estimate.kind = one_sided ? Smoothness::jump : Smoothness::edge;
        } else if (gap > same_slope * std::abs(slope) + plan.floor) {
          // Only a jump gives a slope near the reciprocal of the step.
          estimate.kind =
              std::ilogb(gap) > plan.step_bits - 48 ? Smoothness::jump : Smoothness::kink;
        }
      }
    }
    return all;
  }

  mutable std::optional<ExactFunction::Scale> scale_;
};

}  // namespace

std::unique_ptr<Reference> make_exact_reference(const Subject& subject) {
  return std::make_unique<ExactReference>(subject);
}

}  // namespace jacfuzz
