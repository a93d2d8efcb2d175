// The slope of a black box, from central differences on a sweep of shrinking steps. The change in
// slope from one step to the next measures both the noise of the values and the truncation.
#include "oracle/decide/tolerances.h"
#include "oracle/measure/reference.h"

namespace jacfuzz {
namespace {

// A slope is used only if it has so many finer differences, which measure its noise.
constexpr int finer_differences = 2;
constexpr double narrowest_feature = 1e-40;

// The range of useful steps along a direction, in multiples of that direction.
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

// The longest first. A function varies on the scale of 1 or on that of its input, so the
// differences crowd below each. No ratio is a power of two, which would hit the same place of every
// period.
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
struct Difference {
  double right_step;
  double left_step;
  double rise;  // To the right.
  double fall;  // To the left.
  double rounding = 0;
  double scatter = 0;  // How far values stray from a line, here and on all finer differences.

  double step() const { return (right_step + left_step) / 2; }
  double gap() const { return rise / right_step - fall / left_step; }
  // Where rounding has made the steps unequal, the curvature would tilt the plain quotient.
  double slope() const { return (rise + fall - gap() * (right_step - left_step)) / (2 * step()); }
  bool moved() const { return rise != 0 || fall != 0; }
};

class StepSweep {
 public:
  // The differences come finest first. `terms` is the size of what the output is summed from, and
  // `spread` how far identical calls differ.
  StepSweep(std::vector<Difference> differences, double centre, double anchor, double terms,
            double spread, DType precision)
      : differences_(std::move(differences)),
        rounding_(noise::epsilon(precision) * std::abs(centre) + spread),
        absorbed_(noise::epsilon(precision) / 2 * terms) {
    const FloatLimits type = limits(precision);
    const auto is_finite = [](const Difference& difference) {
      return std::isfinite(difference.gap());
    };
    const auto edge = std::ranges::find_if_not(differences_, is_finite);
    // A function that rounds its input is finite on one plateau, where it should not be at all.
    const bool on_a_plateau =
        edge != differences_.end() && edge->step() < noise::largest_rounding_jump * anchor &&
        std::none_of(differences_.begin(), edge, std::mem_fn(&Difference::moved));
    differences_.erase(on_a_plateau ? differences_.begin() : edge, differences_.end());
    for (int k = 0; k < count(); ++k) {
      Difference& difference = differences_[k];
      const double size =
          std::max(std::abs(centre + difference.rise), std::abs(centre - difference.fall));
      difference.rounding =
          type.epsilon / 2 * (size + type.min_normal + anchor * std::abs(difference.slope())) +
          spread;
      if (anchor == 0 || difference.step() < anchor)
        widest_ = std::max(widest_, std::abs(difference.rise) + std::abs(difference.fall));
      if (k == 0) continue;
      const Difference& finer = differences_[k - 1];
      difference.scatter =
          std::max(finer.scatter, std::abs(difference.slope() - finer.slope()) * finer.step());
    }
    // `terms` is only a guess. If their rounding dwarfs every change in the value, it is wrong.
    if (widest_ > 0 && widest_ < absorbed_ / 16) absorbed_ = 0;
    // In f64, the first change after a flat stretch shows what a hidden intermediate absorbs.
    const auto first = std::ranges::find_if(differences_, &Difference::moved);
    if (precision == DType::f64 && first != differences_.begin() && first != differences_.end()) {
      const double change = std::max(std::abs(first->rise), std::abs(first->fall));
      if (change <= noise::least_single_jump * std::max(1.0, terms)) quantum_ = change;
    }
    // In f64 the rounding of those terms can fake a kink, and longer steps still show a real one.
    if (precision == DType::f64) quantum_ = std::max(quantum_, absorbed_);
    if (precision != DType::f64 || count() <= finer_differences) return;
    // Beside a pole, the slope times the input dwarfs every change in the value, and is no term.
    const bool is_steep = std::abs(differences_[1].slope()) * anchor > 0x1p16 * widest_;
    if (is_steep) drop_steps_past_a_pole();
    allow_for_fine_jumps(std::max(std::abs(centre), is_steep ? 0 : terms));
  }

  // The slope with the smallest error bound that all finer differences agree with.
  Estimate read() const {
    if (count() <= finer_differences) return {.kind = Smoothness::edge};
    const auto [kind, height] = feature();
    Estimate best{.kind = kind};
    double low = -INFINITY;
    double high = INFINITY;
    for (int k = finer_differences; k < count(); ++k) {
      const Difference& difference = differences_[k];
      const double slope = difference.slope();
      // Where the curvature jumps, the finer difference keeps up to a quarter of the truncation.
      const double bound =
          (difference.rounding + difference.scatter + hidden(difference)) / difference.step() +
          1.25 * std::abs(slope - differences_[k - 1].slope());
      if (slope + bound < low || slope - bound > high) break;
      const double leeway = noise::margin * bound + absorbed_ / difference.step();
      low = std::max(low, slope - leeway);
      high = std::min(high, slope + leeway);
      if (bound < best.slope.radius) best = {{slope, bound}, difference.step(), best.kind};
    }
    // A jump of equal height on both sides cancels in every central difference.
    if (height > 0) best.slope.radius += height / differences_.back().step();
    if (is_jagged()) best.slope.radius = INFINITY;
    return best;
  }

 private:
  int count() const { return static_cast<int>(differences_.size()); }
  // A value that has not moved at all may have been absorbed by something larger.
  double hidden(const Difference& difference) const {
    return difference.moved() ? 0 : std::max(absorbed_, quantum_);
  }

  // Such steps give nearly 0 with a small bound. Noise is steep too, but its finest slopes differ.
  void drop_steps_past_a_pole() {
    const double slope = differences_[1].slope();
    if (std::abs(differences_[0].slope() / slope - 1) > noise::gross) return;
    const auto is_past = [&](const Difference& each) { return !(each.slope() / slope > 0.5); };
    differences_.erase(
        std::find_if(differences_.begin() + finer_differences + 1, differences_.end(), is_past),
        differences_.end());
  }

  // A solver that stops at a tolerance has small jumps, and the finest steps may all miss them.
  // Their height shows as a scatter that has stopped growing with the step, as no truncation does.
  void allow_for_fine_jumps(double size) {
    double height = 0;
    for (int k = 0; k + finer_differences < count(); ++k) {
      const double scatter = differences_[k + finer_differences].scatter;
      if (scatter <= noise::least_single_jump * size && scatter < 2 * differences_[k].scatter)
        height = scatter;
    }
    for (Difference& difference : differences_)
      difference.rounding = std::max(difference.rounding, height);
    rounding_ = std::max(rounding_, height);
  }

  // Whether the value scatters about as much on the finest steps as it changes on the long ones, as
  // a fine sawtooth does. The slope may then be of any size.
  bool is_jagged() const {
    double scatter = differences_[finer_differences].scatter;
    for (const Difference& difference : std::span(differences_).first(finer_differences + 1))
      scatter = std::max(scatter, std::abs(difference.gap()) * difference.step() / 2);
    return scatter > std::max(16 * rounding_, widest_ / 16);
  }

  // The exponent with which a quantity follows the step, from difference k on.
  template <class Quantity>
  double power(int k, int span, const Quantity& of) const {
    return std::log(of(differences_[k + span]) / of(differences_[k])) /
           std::log(differences_[k + span].step() / differences_[k].step());
  }

  // Where a function is smooth, the gap between its sides shrinks with the step. That is read on
  // the finest differences where the gap stands clear of the noise. A jump comes with its height.
  std::pair<Smoothness, double> feature() const {
    for (int k = 0; k + finer_differences < count(); ++k) {
      const double gap = differences_[k].gap();
      const auto blur = [&](const Difference& difference, double scatter) {
        return 4 * (difference.rounding + (scatter + quantum_) / 2);
      };
      const auto is_clear = [&](const Difference& difference) {
        return difference.gap() / gap > 0 &&
               std::abs(difference.gap()) * difference.step() >
                   blur(difference, differences_[k + finer_differences].scatter);
      };
      if (!std::ranges::all_of(std::span(differences_).subspan(k, finer_differences + 1), is_clear))
        continue;
      // A kink lies beside the point if a finer difference would have shown it, and does not.
      const auto lacks_it = [&](const Difference& finer) {
        return std::abs(finer.gap()) < std::abs(gap) / 4 &&
               std::abs(gap) * finer.step() > 2 * blur(finer, finer.scatter);
      };
      const double exponent = power(k, finer_differences,
                                    [](const Difference& difference) { return difference.gap(); });
      // The rounding of hidden terms can look like a jump, but not like a kink.
      if (exponent < -0.25 && std::abs(gap) * differences_[k].step() <= 2 * absorbed_) continue;
      if (exponent > 0.5 || std::ranges::any_of(std::span(differences_).first(k), lacks_it)) break;
      if (exponent < -0.25) return {Smoothness::jump, std::abs(gap) * differences_[k].step() / 2};
      return {Smoothness::kink, 0};
    }
    return {diverges() ? Smoothness::jump : Smoothness::smooth, 0};
  }

  // Whether the finest changes that are no rounding follow a power of the step below 1. That is 0
  // at a jump, and a fraction where the slope is infinite. An odd function shows neither as a gap.
  bool diverges() const {
    const auto change = [](const Difference& difference) {
      return difference.rise + difference.fall;
    };
    int k = 0;
    while (k < count() &&
           std::abs(change(differences_[k])) <= 8 * (differences_[k].rounding + absorbed_))
      ++k;
    if (k + finer_differences >= count() || (k > 0 && !differences_[k - 1].moved())) return false;
    if (k > 0 && !(change(differences_[k - 1]) / change(differences_[k]) > 0.1)) return false;
    const auto growth = [&](int at) {
      return (differences_[at].slope() - differences_[at + 1].slope()) /
             std::log(differences_[at + 1].step() / differences_[at].step());
    };
    // A slope such as that of x log|x| grows by as much on each difference.
    const auto as_the_first = [&](int at) { return std::abs(growth(at) / growth(k) - 1) < 0.2; };
    if (k + 3 < count() && growth(k) / differences_[k].slope() > 1e-3 && as_the_first(k + 1) &&
        as_the_first(k + 2))
      return true;
    const double exponent = power(k, 1, change);
    return exponent < 0.6 && std::abs(exponent - power(k + 1, 1, change)) < 0.05;
  }

  std::vector<Difference> differences_;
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
    // After the point come the two sides of each difference, the finest first.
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
      std::vector<Difference> differences;
      differences.reserve(count);
      for (int k = 1; k < sides; k += 2)
        differences.push_back({taken[k], taken[k + 1], y(k) - y(0), y(0) - y(k + 1)});
      const double terms = need.terms.empty() ? 0 : need.terms[col];
      const double spread = std::abs(y(sides) - y(0)) + std::abs(y(sides + 1) - y(0));
      all(row, col) =
          StepSweep(std::move(differences), y(0), extent.anchor, terms, spread, precision_).read();
    }
  }
  return all;
}

}  // namespace jacfuzz
