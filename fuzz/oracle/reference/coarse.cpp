// Differences of a black box whose values are rounded to f32 or half precision. Only long steps
// stand clear of that, so it takes central slopes on a short ladder and measures their noise.
#include <algorithm>
#include <numeric>

#include "oracle/reference/ladder.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

// A reading needs so many finer rungs to measure its noise.
constexpr int finer_rungs = 2;

struct Rung {
  double step;
  double slope;     // Central.
  double gap;       // The right slope less the left one.
  double rounding;  // Of a value, by its size alone.
  bool moved;
  double scatter = 0;  // How far values stray from a line, here and on all finer rungs.
};

// Of the finest unbroken run of finite values, the finest first.
std::vector<Rung> rungs_of(const Ladder& ladder, const Extent& extent, DType precision) {
  const FloatLimits type = limits(precision);
  std::vector<Rung> rungs;
  for (auto k = std::ssize(ladder.right.steps) - 1; k >= 0; --k) {
    const double above = ladder.right.values[k];
    const double below = ladder.left.values[k];
    const double right = ladder.right.steps[k];
    const double left = -ladder.left.steps[k];
    const double gap = (above - ladder.centre) / right - (ladder.centre - below) / left;
    if (!std::isfinite(gap)) break;
    const double step = (right + left) / 2;
    // Where rounding has made the steps unequal, the curvature would tilt the plain quotient.
    const double slope = (above - below) / (2 * step) - gap * (right - left) / (2 * step);
    const double size = std::max(std::abs(above), std::abs(below)) + type.min_normal;
    Rung rung{step, slope, gap, type.epsilon / 2 * (size + extent.anchor * std::abs(slope)),
              above != ladder.centre || below != ladder.centre};
    if (!rungs.empty()) {
      const Rung& finer = rungs.back();
      rung.scatter = std::max(finer.scatter, std::abs(slope - finer.slope) * finer.step);
    }
    rungs.push_back(rung);
  }
  return rungs;
}

// The gap between the sides shrinks with the step where a function is smooth. It is read on the
// finest rungs where it stands clear of the noise.
Estimate::Kind kind_of(std::span<const Rung> rungs, double absorbed) {
  for (std::size_t k = 0; k + finer_rungs < rungs.size(); ++k) {
    const auto clear = [&](const Rung& rung) {
      const double blur = rung.rounding + rungs[k + finer_rungs].scatter / 2 + absorbed / 2;
      return rung.gap * rungs[k].gap > 0 && std::abs(rung.gap) * rung.step > 4 * blur;
    };
    if (!std::ranges::all_of(rungs.subspan(k, finer_rungs + 1), clear)) continue;
    const Rung& coarser = rungs[k + finer_rungs];
    const double power =
        std::log(coarser.gap / rungs[k].gap) / std::log(coarser.step / rungs[k].step);
    if (power > 0.5) break;
    return power < -0.25 ? Estimate::Kind::jump : Estimate::Kind::kink;
  }
  return Estimate::Kind::smooth;
}

// The reading with the smallest bound that all finer ones agree with. `absorbed` is the change that
// a hidden intermediate could swallow.
Estimate read_central_slope(std::span<const Rung> rungs, double absorbed) {
  if (std::ssize(rungs) <= finer_rungs) return {.kind = Estimate::Kind::outside};
  Estimate estimate;
  double low = -INFINITY;
  double high = INFINITY;
  for (int k = finer_rungs; k < std::ssize(rungs); ++k) {
    const Rung& rung = rungs[k];
    const double blur = rung.rounding + rung.scatter + (rung.moved ? 0 : absorbed);
    const double drift = std::abs(rung.slope - rungs[k - 1].slope);
    const Reading here{rung.slope, blur / rung.step + drift, rung.step};
    if (here.value + here.bound < low || here.value - here.bound > high) break;
    const double leeway = noise::margin * here.bound + absorbed / rung.step;
    low = std::max(low, here.value - leeway);
    high = std::min(high, here.value + leeway);
    if (here.bound >= estimate.best.bound) continue;
    estimate.best = here;
    estimate.jagged = rungs[k - 1].scatter > noise::jagged * rung.rounding;
  }
  estimate.cautious = estimate.best;
  estimate.cautious.bound = std::hypot(estimate.best.bound, absorbed / estimate.best.step);
  estimate.kind = kind_of(rungs, absorbed);
  return estimate;
}

class CoarseReference final : public Reference {
 public:
  using Reference::Reference;

  std::vector<Slope> glance(std::span<const double> direction, Range outputs,
                            int attempt) const override {
    if (attempt > 0) return {};
    std::vector<int> asked(outputs.size());
    std::iota(asked.begin(), asked.end(), outputs.first);
    const Estimates measured = measure(Matrix::of_row(direction), asked, {});
    double scale = 0;
    for (const Estimate& estimate : measured.data) {
      const Reading& best = estimate.best;
      if (estimate.smooth()) scale = std::max(scale, std::abs(best.value) - best.bound);
    }
    const double clear = std::max(noise::sharp * scale / 2, noise::negligible_slope(precision()));
    std::vector<Slope> slopes(subject_.outputs(), {.vague = true});
    for (int i = outputs.first; i < outputs.last; ++i) {
      const Estimate& estimate = measured.data[i - outputs.first];
      slopes[i] = {estimate.best, estimate.gap,
                   !estimate.smooth() || !(estimate.best.bound <= clear) ||
                       (estimate.jagged && scale <= noise::negligible_slope(precision()))};
    }
    return slopes;
  }

  std::optional<Estimates> first_look(const Block& block, const Need& need) const override {
    Estimates all = measure(unit_vectors(block.inputs, subject_.inputs()), block.outputs, need);
    for (Estimate& estimate : all.data) estimate.final = true;
    return all;
  }

  Estimates measure(const Matrix& directions, std::span<const int> outputs,
                    const Need& need) const override {
    const auto read = [&](const Ladder& ladder, const Extent& extent, int col) {
      const Terms terms = need.terms.empty() ? Terms{} : need.terms[col];
      const double hidden = std::max(terms.sum, subject_.largest_input() * terms.steepest);
      Estimate estimate = read_central_slope(rungs_of(ladder, extent, precision()),
                                             noise::epsilon(precision()) / 2 * hidden);
      // A whole period can lie between two floats.
      const bool coarse_grid =
          noise::epsilon(precision()) * extent.largest > noise::widest_telling_grid;
      estimate.jagged = estimate.jagged || (coarse_grid && estimate.best.admits(0));
      return estimate;
    };
    return descend(*this, directions, outputs,
                   {[&](const Extent& extent) { return steps(extent, need.longest_step); }, read});
  }

 private:
  // A function varies on the scale of 1 or on that of its input, so the rungs crowd below each.
  std::vector<double> steps(const Extent& extent, double longest) const {
    const bool half = noise::is_half(precision());
    const double share = half ? 0.47 : 0.093;
    const double ratio = half ? 1.53 : 2.3;
    const double depth = half ? 0.02 : 1e-3;
    const FloatLimits type = limits(precision());
    const double bottom = std::max(extent.bottom, type.min_normal * type.epsilon);
    std::vector<double> steps{std::min(share * extent.unit, longest)};
    add_steps(steps, steps[0], std::max(bottom, depth * steps[0]), ratio);
    const double own = share * extent.anchor;
    if (own > 0) add_steps(steps, own, std::max(bottom, depth * own), ratio);
    add_steps(steps, INFINITY, std::max(bottom, steps.back() * depth), ratio * ratio);
    return steps;
  }
};

}  // namespace

std::unique_ptr<Reference> make_coarse_reference(const Subject& subject, DType precision,
                                                 bool wide) {
  return std::make_unique<CoarseReference>(subject, precision, wide);
}

}  // namespace jacfuzz
