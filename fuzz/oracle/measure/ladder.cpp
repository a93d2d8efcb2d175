// The slope of a black box, from central differences on a ladder of shrinking steps. How the slopes
// of neighbouring rungs differ measures both the noise of the values and the truncation.
#include "oracle/decide/tolerances.h"
#include "oracle/measure/reference.h"

namespace jacfuzz {
namespace {

// A reading needs so many finer rungs to measure its noise.
constexpr int finer_rungs = 2;
constexpr double narrowest_feature = 1e-40;

// The room that a direction has, in multiples of itself.
struct Extent {
  double unit = INFINITY;  // The step that is as large as what it moves, or as 1.
  double bottom = 0;       // A few units in the last place; 0 if only zeros move.
  double anchor = 0;       // The step that is as large as what it moves.
  int moved = 0;
  int lead = 0;  // One of the moved inputs.
};

Extent extent_of(const Subject& subject, std::span<const double> direction, DType precision) {
  Extent extent;
  const FloatLimits type = limits(precision);
  for (int j = 0; j < subject.inputs(); ++j) {
    if (direction[j] == 0) continue;
    const double x = std::abs(subject.point()[j]);
    const double pace = std::abs(direction[j]);
    const double ulp = x != 0 ? type.epsilon * std::max(x, type.min_normal) : 0;
    extent = {std::min(extent.unit, std::max(x, 1.0) / pace),
              std::max(extent.bottom, 2 * ulp / pace), std::max(extent.anchor, x / pace),
              extent.moved + 1, j};
  }
  return extent;
}

// The longest first. A function varies on the scale of 1 or on that of its input, so the rungs
// crowd below each. No ratio is a power of two, which would hit the same place of every period.
std::vector<double> steps_for(const Subject& subject, const Extent& extent, DType precision) {
  struct Spacing {
    double top;
    double ratio;
    double depth;
  };
  const auto [top, ratio, depth] = precision == DType::f64   ? Spacing{0.1171, 4.1, 1e-5}
                                   : precision == DType::f32 ? Spacing{0.093, 2.3, 1e-3}
                                                             : Spacing{0.47, 1.53, 0.02};
  const FloatLimits type = limits(precision);
  const double bottom = std::max(extent.bottom, type.min_normal * type.epsilon);
  std::vector<double> steps{top * extent.unit};
  const auto descend = [&](double from, double to, double by) {
    double step = std::min(from, steps.back() / by);
    while (step >= std::max(to, bottom)) steps.push_back(std::exchange(step, step / by));
  };
  descend(INFINITY, depth * steps[0], ratio);
  if (precision != DType::f64) {
    if (extent.anchor > 0) descend(top * extent.anchor, depth * top * extent.anchor, ratio);
    descend(INFINITY, depth * steps.back(), ratio * ratio);
  } else if (extent.anchor > 0) {
    descend(INFINITY, DBL_EPSILON * steps[0], 8.3);
    descend(8 * extent.anchor, 0, 8.3);
  } else {
    // At zero a feature can be as narrow as a constant in the function, or as another input.
    descend(INFINITY, DBL_EPSILON * steps[0], 8.3);
    descend(INFINITY, narrowest_feature, 61);
    descend(8 * subject.smallest_input(), DBL_EPSILON * subject.smallest_input(), 17);
  }
  return steps;
}

// The changes of one output over one step to each side.
struct Rung {
  double right_step;
  double left_step;
  double rise;  // To the right.
  double fall;  // To the left.
  double rounding = 0;
  double scatter = 0;  // How far values stray from a line, here and on all finer rungs.

  double step() const { return (right_step + left_step) / 2; }
  double gap() const { return rise / right_step - fall / left_step; }
  // Where rounding has made the steps unequal, the curvature would tilt the plain quotient.
  double slope() const { return (rise + fall - gap() * (right_step - left_step)) / (2 * step()); }
  bool moved() const { return rise != 0 || fall != 0; }
};

class Ladder {
 public:
  // The rungs come finest first. `terms` is the size of what the output is summed from, and
  // `spread` how far identical calls differ.
  Ladder(std::vector<Rung> rungs, double centre, double anchor, double terms, double spread,
         DType precision)
      : rungs_(std::move(rungs)),
        rounding_(noise::epsilon(precision) * std::abs(centre) + spread),
        absorbed_(noise::epsilon(precision) / 2 * terms) {
    const FloatLimits type = limits(precision);
    const auto is_finite = [](const Rung& rung) { return std::isfinite(rung.gap()); };
    const auto edge = std::ranges::find_if_not(rungs_, is_finite);
    // A function that rounds its input is finite on one plateau, where it should not be at all.
    const bool on_a_plateau = edge != rungs_.end() &&
                              edge->step() < noise::largest_rounding_jump * anchor &&
                              std::none_of(rungs_.begin(), edge, std::mem_fn(&Rung::moved));
    rungs_.erase(on_a_plateau ? rungs_.begin() : edge, rungs_.end());
    for (int k = 0; k < count(); ++k) {
      Rung& rung = rungs_[k];
      const double size = std::max(std::abs(centre + rung.rise), std::abs(centre - rung.fall));
      rung.rounding =
          type.epsilon / 2 * (size + type.min_normal + anchor * std::abs(rung.slope())) + spread;
      if (anchor == 0 || rung.step() < anchor)
        widest_ = std::max(widest_, std::abs(rung.rise) + std::abs(rung.fall));
      if (k == 0) continue;
      const Rung& finer = rungs_[k - 1];
      rung.scatter = std::max(finer.scatter, std::abs(rung.slope() - finer.slope()) * finer.step());
    }
    // `terms` is only a guess. If their rounding dwarfs every change in the value, it is wrong.
    if (widest_ > 0 && widest_ < absorbed_ / 16) absorbed_ = 0;
    // In f64, the first change after a flat stretch shows what a hidden intermediate absorbs.
    const auto first = std::ranges::find_if(rungs_, &Rung::moved);
    if (precision == DType::f64 && first != rungs_.begin() && first != rungs_.end()) {
      const double change = std::max(std::abs(first->rise), std::abs(first->fall));
      if (change <= noise::least_single_jump * std::max(1.0, terms)) quantum_ = change;
    }
    // In f64 the rounding of those terms can fake a kink, and longer steps still show a real one.
    if (precision == DType::f64) quantum_ = std::max(quantum_, absorbed_);
    if (precision == DType::f64) allow_for_fine_jumps(std::max(std::abs(centre), terms));
  }

  // The reading with the smallest bound that all finer ones agree with.
  Estimate read() const {
    if (count() <= finer_rungs) return {.kind = Smoothness::edge};
    Estimate best{.kind = kind()};
    double low = -INFINITY;
    double high = INFINITY;
    for (int k = finer_rungs; k < count(); ++k) {
      const Rung& rung = rungs_[k];
      const double slope = rung.slope();
      // Where the curvature jumps, the finer rung keeps up to a quarter of the truncation.
      const double bound = (rung.rounding + rung.scatter + hidden(rung)) / rung.step() +
                           1.25 * std::abs(slope - rungs_[k - 1].slope());
      if (slope + bound < low || slope - bound > high) break;
      const double leeway = noise::margin * bound + absorbed_ / rung.step();
      low = std::max(low, slope - leeway);
      high = std::min(high, slope + leeway);
      if (bound < best.slope.radius) best = {{slope, bound}, rung.step(), best.kind};
    }
    if (is_jagged()) best.slope.radius = INFINITY;
    return best;
  }

 private:
  int count() const { return static_cast<int>(rungs_.size()); }
  // A value that has not moved at all may have been absorbed by something larger.
  double hidden(const Rung& rung) const { return rung.moved() ? 0 : std::max(absorbed_, quantum_); }

  // A solver that stops at a tolerance has small jumps, and the finest steps may all miss them.
  // Their height shows as a scatter that has stopped growing with the step, as no truncation does.
  void allow_for_fine_jumps(double size) {
    double height = 0;
    for (int k = 0; k + finer_rungs < count(); ++k) {
      const double scatter = rungs_[k + finer_rungs].scatter;
      if (scatter <= noise::least_single_jump * size && scatter < 2 * rungs_[k].scatter)
        height = scatter;
    }
    for (Rung& rung : rungs_) rung.rounding = std::max(rung.rounding, height);
    rounding_ = std::max(rounding_, height);
  }

  // Whether the value scatters about as much on the finest steps as it changes on the long ones, as
  // a fine sawtooth does. The slope may then be of any size.
  bool is_jagged() const {
    double scatter = rungs_[finer_rungs].scatter;
    for (const Rung& rung : std::span(rungs_).first(finer_rungs + 1))
      scatter = std::max(scatter, std::abs(rung.gap()) * rung.step() / 2);
    return scatter > std::max(16 * rounding_, widest_ / 16);
  }

  // The exponent with which a quantity follows the step, from rung k on.
  template <class Quantity>
  double power(int k, int span, const Quantity& of) const {
    return std::log(of(rungs_[k + span]) / of(rungs_[k])) /
           std::log(rungs_[k + span].step() / rungs_[k].step());
  }

  // Where a function is smooth, the gap between its sides shrinks with the step. That is read on
  // the finest rungs where the gap stands clear of the noise.
  Smoothness kind() const {
    for (int k = 0; k + finer_rungs < count(); ++k) {
      const double gap = rungs_[k].gap();
      const auto blur = [&](const Rung& rung, double scatter) {
        return 4 * (rung.rounding + (scatter + quantum_) / 2);
      };
      const auto is_clear = [&](const Rung& rung) {
        return rung.gap() / gap > 0 &&
               std::abs(rung.gap()) * rung.step() > blur(rung, rungs_[k + finer_rungs].scatter);
      };
      if (!std::ranges::all_of(std::span(rungs_).subspan(k, finer_rungs + 1), is_clear)) continue;
      // A kink lies beside the point if a finer rung would have shown it, and does not.
      const auto lacks_it = [&](const Rung& finer) {
        return std::abs(finer.gap()) < std::abs(gap) / 4 &&
               std::abs(gap) * finer.step() > 2 * blur(finer, finer.scatter);
      };
      const double exponent = power(k, finer_rungs, [](const Rung& rung) { return rung.gap(); });
      // The rounding of hidden terms can look like a jump, but not like a kink.
      if (exponent < -0.25 && std::abs(gap) * rungs_[k].step() <= 2 * absorbed_) continue;
      if (exponent > 0.5 || std::ranges::any_of(std::span(rungs_).first(k), lacks_it)) break;
      return exponent < -0.25 ? Smoothness::jump : Smoothness::kink;
    }
    return diverges() ? Smoothness::jump : Smoothness::smooth;
  }

  // Whether the finest changes that are no rounding follow a power of the step below 1. That is 0
  // at a jump, and a fraction where the slope is infinite. An odd function shows neither as a gap.
  bool diverges() const {
    const auto change = [](const Rung& rung) { return rung.rise + rung.fall; };
    int k = 0;
    while (k < count() && std::abs(change(rungs_[k])) <= 8 * (rungs_[k].rounding + absorbed_)) ++k;
    if (k + finer_rungs >= count() || (k > 0 && !rungs_[k - 1].moved())) return false;
    if (k > 0 && !(change(rungs_[k - 1]) / change(rungs_[k]) > 0.1)) return false;
    const auto growth = [&](int at) {
      return (rungs_[at].slope() - rungs_[at + 1].slope()) /
             std::log(rungs_[at + 1].step() / rungs_[at].step());
    };
    // A slope such as that of x log|x| grows by as much on each rung.
    const auto as_the_first = [&](int at) { return std::abs(growth(at) / growth(k) - 1) < 0.2; };
    if (k + 3 < count() && growth(k) / rungs_[k].slope() > 1e-3 && as_the_first(k + 1) &&
        as_the_first(k + 2))
      return true;
    const double exponent = power(k, 1, change);
    return exponent < 0.6 && std::abs(exponent - power(k + 1, 1, change)) < 0.05;
  }

  std::vector<Rung> rungs_;
  double widest_ = 0;  // The largest change on a step up to the input's size.
  double rounding_;    // Of the value at the point.
  double absorbed_;
  double quantum_ = 0;
};

}  // namespace

Estimates Reference::measure(const Matrix& directions, std::span<const int> outputs,
                             const Need& need) const {
  Estimates all(directions.rows, static_cast<int>(outputs.size()), {{0, 0}});
  for (int row = 0; row < directions.rows; ++row) {
    const auto direction = directions.row(row);
    const Extent extent = extent_of(subject_, direction, precision_);
    if (extent.moved == 0) continue;
    const std::vector<double> steps = steps_for(subject_, extent, precision_);
    const int count = static_cast<int>(steps.size());
    // After the point come the two sides of each rung, the finest first.
    Matrix points = repeated(subject_.point(), 2 * count + 1);
    std::vector<double> taken(points.rows);
    for (int k = 1; k < points.rows; ++k) {
      taken[k] = steps[count - 1 - (k - 1) / 2];
      for (int j = 0; j < points.cols; ++j) {
        if (direction[j] == 0) continue;
        const double x = points(0, j) + (k % 2 == 1 ? taken[k] : -taken[k]) * direction[j];
        points(k, j) = wide_ ? x : round_to(subject_.input_dtype(j), x);
      }
      const int j = extent.lead;
      if (extent.moved == 1) taken[k] = std::abs((points(k, j) - points(0, j)) / direction[j]);
    }

    const int sides = points.rows;
    // Two more calls at the point show the noise of a function with atomics.
    for (int k = 0; k < 2; ++k) points.add_row(subject_.point());
    const Answer answer = subject_.values_around(points, wide_);
    for (int col = 0; col < all.cols; ++col) {
      const auto y = [&](int k) { return usable(answer) ? answer.results(k, outputs[col]) : NAN; };
      std::vector<Rung> rungs;
      rungs.reserve(count);
      for (int k = 1; k < sides; k += 2)
        rungs.push_back({taken[k], taken[k + 1], y(k) - y(0), y(0) - y(k + 1)});
      const double terms = need.terms.empty() ? 0 : need.terms[col];
      const double spread = std::abs(y(sides) - y(0)) + std::abs(y(sides + 1) - y(0));
      all(row, col) =
          Ladder(std::move(rungs), y(0), extent.anchor, terms, spread, precision_).read();
    }
  }
  return all;
}

}  // namespace jacfuzz
