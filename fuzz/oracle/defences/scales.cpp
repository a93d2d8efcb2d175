#include "oracle/defences/scales.h"

#include <algorithm>

#include "oracle/combine.h"
#include "oracle/reference/noise.h"
#include "oracle/reference/rounding.h"

namespace jacfuzz {
namespace {

std::vector<double> geometric(double first, double ratio, int count) {
  std::vector<double> steps(count, first);
  for (int k = 1; k < count; ++k) steps[k] = steps[k - 1] * ratio;
  return steps;
}

double unit_of(const Hearing& hearing) {
  return std::max(std::abs(hearing.subject.point()[hearing.input]), 1.0);
}

bool two_running_side_with_the_mode(const Hearing& hearing, std::span<const double> steps) {
  const std::vector<double> slopes = hearing.slopes_on(steps);
  const auto sides = [&](double slope) {
    return std::abs(slope - hearing.claimed) < hearing.error / 4;
  };
  return std::ranges::adjacent_find(
             slopes, [&](double a, double b) { return sides(a) && sides(b); }) != slopes.end();
}

// The least step that moves the charged input.
double finest_step(const Hearing& hearing) {
  const FloatLimits type = limits(hearing.dtype);
  const double x = std::abs(hearing.subject.point()[hearing.input]);
  constexpr double narrowest_feature = 1e-40;
  return x > 0 ? std::max(2 * type.epsilon * x, type.min_normal)
               : std::max(narrowest_feature, 4 * type.min_normal);
}

// How far to one side the mode keeps its answer, up to `reach`; 0 if not at all.
double steady_up_to(const Hearing& hearing, double side, double reach) {
  const auto steady = [&](double step) {
    // A single step could land on the same place of a period.
    const std::array steps{side * step, side * std::max(0.61 * step, finest_step(hearing)),
                           side * std::max(0.27 * step, finest_step(hearing))};
    return std::ranges::all_of(hearing.entry_along(steps), [&](double entry) {
      return std::abs(entry - hearing.claimed) < hearing.error / 2;
    });
  };
  double low = std::min(finest_step(hearing), reach);
  if (steady(reach)) return reach;
  if (!steady(low)) return 0;
  for (double high = reach; high > 1.5 * low;) {
    const double middle = std::sqrt(low) * std::sqrt(high);
    (steady(middle) ? low : high) = middle;
  }
  return low;
}

}  // namespace

// An intermediate that absorbs short steps hides its share of the slope from them.
bool long_steps_side_with_the_mode(Hearing& hearing) {
  if (hearing.charge.narrow_only) return false;
  const double epsilon = noise::epsilon(hearing.reference.precision());
  if (hearing.reference.coarse()) {
    // Only a straight term still shows its slope on such steps, and not one that a kink levels off.
    const bool hidden = std::abs(hearing.claimed) > std::abs(hearing.truth());
    const double longest = std::min(1 / epsilon, 1024.0) * unit_of(hearing);
    return hidden && two_running_side_with_the_mode(hearing, geometric(longest, 0.5, 14));
  }
  // The step at which the disputed share moves the value by half its digits.
  const double widest =
      std::sqrt(epsilon) * hearing.comparison.hidden(hearing.charge.col) / hearing.error;
  // Jagged values have lost more digits than their size tells.
  const double longest = (hearing.estimate.jagged ? 256 : 8) * widest;
  return two_running_side_with_the_mode(
      hearing, geometric(std::min(longest, 0.1171 * unit_of(hearing)), 1 / 2.3, 24));
}

// Teeth or stairs that are only a few floats wide look like noise on quite another slope.
bool values_may_be_a_sawtooth(Hearing& hearing) {
  const double claimed = std::abs(hearing.claimed);
  const double truth = std::abs(hearing.truth());
  const bool stairs = hearing.reference.coarse() && truth > noise::margin * claimed;
  return hearing.estimate.jagged && (claimed > noise::margin * truth || stairs);
}

// An intermediate absorbs every step below its own spacing. A true plateau goes on to one side or,
// in f64, is of an ordinary width over which the mode's slope would have moved the value plainly.
bool steps_are_absorbed(Hearing& hearing) {
  if (hearing.truth() != 0) return false;
  const Subject& subject = hearing.subject;
  const double unit = unit_of(hearing);
  const std::vector<double> steps = geometric(unit / 256, 2.9, 28);
  const auto width = [&](double side, bool wide) -> double {
    Matrix points = repeated(subject.point(), static_cast<int>(steps.size()) + 1);
    for (int k = 1; k < points.rows; ++k) points(k, hearing.input) += side * steps[k - 1];
    const Answer answer = subject.values_around(points, wide);
    for (int k = 1; k < points.rows && usable(answer); ++k) {
      const double change = answer.results(k, hearing.output) - answer.results(0, hearing.output);
      if (std::isfinite(change) && change != 0) return steps[k - 1];
    }
    return INFINITY;
  };
  const bool wide = hearing.reference.wide();
  if (!wide && width(1, true) == steps[0] && width(-1, true) == steps[0]) return true;
  const auto [shorter, longer] = std::minmax({width(1, wide), width(-1, wide)});
  const double unseen =
      2 * noise::largest_rounding_jump * std::abs(subject.value()[hearing.output]);
  return std::isfinite(longer) &&
         (hearing.reference.coarse() || longer > 4 * unit || hearing.error * shorter < unseen);
}

// If the mode changes its answer within the steps that the estimate rests on, only shorter ones can
// refute it.
bool rule_follows_a_narrow_feature(Hearing& hearing) {
  const double reach = hearing.estimate.best.step;
  if (hearing.charge.narrow_only || !(reach > 0)) return false;
  const double right = steady_up_to(hearing, 1, reach);
  const double left = steady_up_to(hearing, -1, reach);
  if (right == reach && left == reach) return false;
  if (right == 0 || left == 0) {
    // A fault can need this very point, but a feature can be as narrow as a coarse grid.
    const bool fine_grid = finest_step(hearing) < noise::resolution(DType::f32) * reach;
    if (right == left || !hearing.reference.coarse())
      return !fine_grid && hearing.dtype != DType::f64;
    return true;
  }
  // A rule that follows a feature is right again where the function has left it behind.
  const std::array beyond{64 * std::max(right, left)};
  const auto is_true = [&](double slope) {
    return std::abs(slope - hearing.truth()) < hearing.error / 4;
  };
  if (beyond[0] < reach && is_true(hearing.slopes_on(beyond)[0]) &&
      !is_true(hearing.entry_along(beyond)[0]))
    return false;
  const Matrix direction = unit_vectors(std::array{hearing.input}, hearing.subject.inputs());
  const Estimate within = hearing.comparison.measure(direction, std::array{hearing.output},
                                                     std::min(right, left))(0, 0);
  return !within.smooth() ||
         !(within.best.distance(hearing.claimed) > noise::margin * within.best.bound);
}

// The slope of a single stair is wrong if the stairs come from rounding, and right if they are
// those of a quantiser.
bool stairs_may_be_meant(Hearing& hearing) {
  const Reference& reference = hearing.reference;
  if (!reference.coarse()) return false;
  // Where the inputs themselves are on that grid, no step is short enough to stay on a stair.
  bool on_a_stair = hearing.claimed == 0;
  const double x = std::abs(hearing.subject.point()[hearing.input]);
  const double stair = noise::epsilon(reference.precision()) * (x > 0 ? x : 1);
  if (reference.wide() || reference.precision() != hearing.subject.dtype())
    on_a_stair =
        on_a_stair || two_running_side_with_the_mode(
                          hearing, geometric(stair / 16, 1 / 3.1, reference.wide() ? 16 : 5));
  return on_a_stair && !rounds_to_floats(hearing.subject, hearing.output, reference.precision(),
                                         reference.wide());
}

}  // namespace jacfuzz
