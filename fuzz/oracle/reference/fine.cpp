// Differences of a black box that computes in f64, from one-sided slopes on a long ladder.
#include <algorithm>

#include "oracle/reference/ladder.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

constexpr int fewest_rungs = 3;
// Not a power of two, which would land on the same place in every stair and period.
constexpr double top_step = 0.1171;
constexpr double narrowest_feature = 1e-40;

// Keeps the finest unbroken run of finite values, since coarse steps may leave the domain. Returns
// whether they did.
bool keep_finite_run(Side& side) {
  auto first = std::ssize(side.values);
  while (first > 0 && std::isfinite(side.values[first - 1])) --first;
  side.values.erase(side.values.begin(), side.values.begin() + first);
  side.steps.erase(side.steps.begin(), side.steps.begin() + first);
  return first > 0;
}

// The one-sided slopes of a ladder, and what they converge to.
class Slopes {
 public:
  Slopes(double centre, double hidden, const Side& side)
      : centre_(centre), hidden_(hidden), side_(side), count_(static_cast<int>(side.steps.size())) {
    // Two rungs together cancel the error that is linear in the step.
    for (int k = 0; k + 1 < count_; ++k) {
      extrapolated_.push_back(slope(k + 1) +
                              (slope(k + 1) - slope(k)) * (step(k + 1) / (step(k) - step(k + 1))));
    }
    // Noise is measured by how far each value strays, here and on all finer rungs.
    scatter_.assign(count_ - 1, 0);
    for (int k = count_ - 3; k >= 0; --k) {
      const double strayed = std::abs(extrapolated_[k] - extrapolated_[k + 1]) * step(k + 2);
      scatter_[k] = std::max(scatter_[k + 1], strayed);
    }
  }

  // The reading with the smallest bound that every finer one agrees with.
  Reading plateau(bool cautious, const Reading& line = {0, 0}) const {
    Reading best;
    double low = -INFINITY;
    double high = INFINITY;
    // Values that keep to a line leave it by less than half a unit of whatever absorbs the step.
    const auto on_line = [&](int k) {
      return departure(k, line) <= (line.value == 0 ? 0 : 2 * rounding(k, false));
    };
    int flat = count_;
    while (flat > 0 && on_line(flat - 1)) --flat;
    if (count_ - flat >= fewest_rungs) {
      best = {line.value, line.bound + rounding(flat, true) / (2 * step(flat)), step(flat)};
      high = best.value + 4 * best.bound;
      low = best.value - 4 * best.bound;
    }
    for (int k = count_ - 3; k >= 0; --k) {
      const Reading here = reading(k, cautious);
      if (here.value + 2 * here.bound < low || here.value - 2 * here.bound > high) break;
      low = std::max(low, here.value - 4 * here.bound);
      high = std::min(high, here.value + 4 * here.bound);
      if (here.bound <= best.bound) best = here;
    }
    return best;
  }

  double bound_below(double largest_step) const {
    double bound = INFINITY;
    for (int k = 0; k + 2 < count_; ++k) {
      if (step(k + 1) <= largest_step) bound = std::min(bound, reading(k, false).bound);
    }
    return bound;
  }

  // Whether, on the finest rungs that stand clear of rounding, the change in value follows a power
  // of the step below 1: 0 at a jump, and a fraction where the slope is infinite.
  bool diverges() const {
    int last = count_ - 1;
    while (last >= 0 && std::abs(change(last)) <= noise::clear_of_rounding * rounding(last, true))
      --last;
    if (last < fewest_rungs) return false;
    // A jump that the finest rungs do not cross lies beside the point.
    if (last + 1 < count_ && std::abs(change(last + 1)) < noise::straight * std::abs(change(last)))
      return false;
    double lowest = INFINITY;
    double highest = -INFINITY;
    for (int k = last - fewest_rungs; k < last; ++k) {
      const double power = std::log(change(k) / change(k + 1)) / std::log(step(k) / step(k + 1));
      if (!std::isfinite(power)) return false;
      lowest = std::min(lowest, power);
      highest = std::max(highest, power);
    }
    constexpr double nearly_linear = 0.98;
    constexpr double one_power = 0.05;
    return highest < nearly_linear && highest - lowest < one_power;
  }

  // Whether the finest steps already move the value about as far as any do, as those over a
  // sawtooth that is finer than the floats.
  bool is_all_noise() const {
    constexpr int rungs_up_to_the_input = 16;  // Longer steps are about another point.
    double finest = 0;
    double any = 0;
    for (int k = std::max(0, count_ - rungs_up_to_the_input); k < count_; ++k) {
      any = std::max(any, std::abs(change(k)));
      if (k + fewest_rungs >= count_) finest = std::max(finest, std::abs(change(k)));
    }
    return finest > noise::straight * std::max(any, std::abs(centre_));
  }

  // The finest rung at which the values abruptly leave the line of slope `fine`, or -1.
  int first_stair(const Reading& fine) const {
    for (int k = count_ - 3; k >= 0; --k) {
      const double growth = step(k) / step(k + 1);
      const double expected = departure(k + 1, fine) * growth * growth + fine.bound * step(k);
      if (departure(k, fine) > noise::clear_of_rounding * (expected + rounding(k, false))) return k;
    }
    return -1;
  }

  // Whether the function is a plain slope again above this rung, as it is around a dead zone.
  bool straightens_above(int stair) const {
    for (int k = 0; k + 1 < stair; ++k) {
      if (std::abs(extrapolated_[k] - extrapolated_[k + 1]) <
          noise::straight * std::abs(extrapolated_[k]))
        return true;
    }
    return false;
  }

  double departure(int k, const Reading& fine) const {
    return std::abs(slope(k) - fine.value) * step(k);
  }
  double slope(int k) const { return change(k) / side_.steps[k]; }
  double step(int k) const { return std::abs(side_.steps[k]); }
  int count() const { return count_; }

 private:
  double change(int k) const { return side_.values[k] - centre_; }

  // A value that has not moved at all may have been absorbed by something larger.
  double rounding(int k, bool cautious) const {
    double size = std::max(std::abs(centre_), std::abs(side_.values[k]));
    if (cautious || change(k) == 0) size = std::max(size, hidden_);
    return DBL_EPSILON * size + DBL_MIN;
  }

  Reading reading(int k, bool cautious) const {
    const double blur = 2 * rounding(k + 1, cautious) + 2 * scatter_[std::max(k - 1, 0)];
    const double drift = std::abs(extrapolated_[k] - extrapolated_[k + 1]);
    return {extrapolated_[k], blur / step(k + 1) + drift, step(k)};
  }

  double centre_;
  double hidden_;  // The size of the intermediates that the output may hide.
  const Side& side_;
  int count_;
  std::vector<double> extrapolated_;
  std::vector<double> scatter_;
};

bool is_tight(const Reading& reading) {
  return reading.bound <= noise::straight * std::abs(reading.value);
}

bool disagree(const Reading& a, const Reading& b) {
  return a.distance(b.value) > noise::bounds_that_acquit * noise::margin * (a.bound + b.bound) +
                                   noise::same_slope * std::abs(a.value);
}

// The better of two sides, with a bound that covers their difference.
Reading merged(const Reading& a, const Reading& b) {
  const auto& [better, worse] = a.bound <= b.bound ? std::tie(a, b) : std::tie(b, a);
  return {better.value, better.bound + std::max(0.0, a.distance(b.value) - worse.bound),
          better.step};
}

// A function that rounds inside is a staircase, whose slope only steps above the stairs show.
Reading above_the_stairs(const Slopes& right, const Slopes& left, const Reading& fine) {
  const int right_stair = right.first_stair(fine);
  const int left_stair = left.first_stair(fine);
  if (right_stair < 0 || left_stair < 0) return {};
  const double stair =
      std::max(right.departure(right_stair, fine), left.departure(left_stair, fine));
  // The sides share their finest rungs, but not always their coarsest.
  const int shift = left.count() - right.count();
  const auto central = [&](int k) { return right.slope(k) / 2 + left.slope(k + shift) / 2; };
  const int last = std::min(right_stair, left_stair - shift);
  Reading best;
  for (int k = std::max(0, -shift); k <= last; ++k) {
    const double drift = k < last ? std::abs(central(k) - central(k + 1)) : 0;
    const Reading here{central(k), stair / right.step(k) + drift, right.step(k)};
    if (here.bound < best.bound) best = here;
  }
  return best;
}

// Whether the slope holds only on a stretch as short as a stair of half precision.
bool is_one_of_many_stairs(const Slopes& side, const Reading& fine) {
  const int stair = side.first_stair(fine);
  return stair > 0 && !side.straightens_above(stair);
}

// Steps above `informative_step` cannot convict.
Estimate read_slope(Ladder ladder, double hidden, double informative_step) {
  using Kind = Estimate::Kind;
  for (Side* side : {&ladder.right, &ladder.left}) {
    // The edge of the domain may be a pole, whose slope no step longer than the way to it shows.
    if (keep_finite_run(*side) && !side->steps.empty())
      informative_step = std::min(informative_step, std::abs(side->steps[0]));
  }
  if (std::min(std::ssize(ladder.right.steps), std::ssize(ladder.left.steps)) < fewest_rungs) {
    return {.kind = Kind::outside};
  }
  const Slopes right(ladder.centre, hidden, ladder.right);
  const Slopes left(ladder.centre, hidden, ladder.left);
  const Reading from_right = right.plateau(false);
  const Reading from_left = left.plateau(false);
  if ((!is_tight(from_right) && right.diverges()) || (!is_tight(from_left) && left.diverges())) {
    return {.kind = Kind::jump};
  }
  if (!std::isfinite(from_right.value) || !std::isfinite(from_left.value)) {
    return {.kind = Kind::outside};
  }
  const Reading cautious_right = right.plateau(true, from_right);
  const Reading cautious_left = left.plateau(true, from_left);
  if (disagree(from_right, from_left) || disagree(cautious_right, cautious_left)) {
    return {.kind = Kind::kink};
  }

  Estimate estimate{merged(from_right, from_left), merged(cautious_right, cautious_left)};
  estimate.jagged =
      is_one_of_many_stairs(right, estimate.best) && is_one_of_many_stairs(left, estimate.best);
  // Rounding hides slope and never adds any, so of two slopes only the steeper one acquits.
  const Reading stairs = above_the_stairs(right, left, estimate.best);
  if (stairs.distance(estimate.best.value) > noise::bounds_that_acquit * stairs.bound) {
    estimate.rival = stairs;
    if (std::abs(stairs.value) > std::abs(estimate.best.value)) {
      estimate.rival = std::exchange(estimate.best, stairs);
      estimate.cautious = stairs;
    }
  }
  if (std::isfinite(informative_step))
    estimate.small_step_bound = right.bound_below(informative_step);
  estimate.all_noise = right.is_all_noise() || left.is_all_noise();
  if (estimate.all_noise) estimate.small_step_bound = INFINITY;
  const double top = std::min(right.step(0), left.step(0));
  estimate.vague = estimate.best.bound > noise::settled * std::abs(estimate.best.value) +
                                             noise::single_precision * hidden / top;
  for (Reading* reading : {&estimate.best, &estimate.cautious, &estimate.rival})
    reading->bound *= noise::bounds_that_acquit;
  return estimate;
}

class FineReference final : public Reference {
 public:
  explicit FineReference(const Subject& subject) : Reference(subject, DType::f64, true) {}

  Estimates measure(const Matrix& directions, std::span<const int> outputs,
                    const Need& need) const override {
    const auto read = [&](const Ladder& ladder, const Extent& extent, int col) {
      const bool coarse_grid = extent.largest > noise::coarse_input && extent.moved == 1;
      const Terms terms = need.terms.empty() ? Terms{} : need.terms[col];
      return read_slope(ladder, hidden_size(subject_, outputs[col], terms),
                        coarse_grid ? noise::informative_step : INFINITY);
    };
    return descend(*this, directions, outputs,
                   {[&](const Extent& extent) { return steps(extent, need.longest_step); }, read});
  }

 private:
  // Close together where slopes usually settle, and far apart in the depths around zero.
  std::vector<double> steps(const Extent& extent, double longest) const {
    const double top = std::min(top_step * extent.unit, longest);
    std::vector<double> steps{top};
    const auto down = [&](double from, double to, double ratio) {
      add_steps(steps, from, std::max(to, extent.bottom), ratio);
    };
    down(top, top * 1e-5, 4.1);
    down(top, top * DBL_EPSILON, 8.3);
    if (extent.anchor > 0) {
      down(8 * extent.anchor, 0, 8.3);
      return steps;
    }
    // At zero a feature can be as narrow as a constant in the function, or as another input.
    down(top, narrowest_feature, 61);
    const double smallest = subject_.smallest_input();
    down(8 * smallest, std::max(smallest * DBL_EPSILON, DBL_MIN), 17);
    return steps;
  }
};

}  // namespace

std::unique_ptr<Reference> make_fine_reference(const Subject& subject) {
  return std::make_unique<FineReference>(subject);
}

}  // namespace jacfuzz
