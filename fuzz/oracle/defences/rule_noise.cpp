#include "oracle/defences/rule_noise.h"

#include <algorithm>

#include "oracle/combine.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

constexpr int nudges_purpose = 3;

// In units in the last place.
std::array<int, 8> nudges(DType dtype) {
  return noise::is_half(dtype) ? std::array{1, -1, 2, -2, 3, -3, 4, -4}
                               : std::array{1, -1, 2, -3, 5, -7, 11, -13};
}

// The point times factors a few units in the last place from 1, which keeps its zeros and ties.
Matrix nudged_points(const Subject& subject, DType dtype) {
  const std::array ulps = nudges(dtype);
  Matrix points = repeated(subject.point(), ulps.size());
  for (int k = 0; k < points.rows; ++k) {
    for (double& x : points.row(k)) x *= 1 + ulps[k] * noise::epsilon(dtype);
  }
  return points;
}

// The gradient of a weight may round in the layer's input alone, which can be a constant.
bool scatters_with_the_constants(const Hearing& hearing, double slack) {
  if (!hearing.charge.narrow_only) return false;
  return std::ranges::any_of(nudges(hearing.dtype), [&](int ulps) {
    const double error =
        hearing.rounding_with_constants_times(1 + ulps * noise::epsilon(hearing.dtype));
    return std::isfinite(error) && std::abs(error) > slack &&
           std::abs(hearing.truth() + error - hearing.claimed) > slack;
  });
}

// The rounding noise of the rule, which third differences over close points lay bare.
double noise_of_the_rule(const Hearing& hearing, double spacing, bool in_f64) {
  const Matrix direction = hearing.subject.proportional_directions(1, nudges_purpose);
  Matrix points = repeated(hearing.subject.point(), 10);
  for (int k = 0; k < points.rows; ++k) {
    for (int j = 0; j < points.cols; ++j) points(k, j) += spacing * (k + 1) * direction(0, j);
  }
  const std::vector<double> y = hearing.entry_at(points, in_f64);
  double largest = 0;
  for (std::size_t k = 3; k < y.size(); ++k)
    largest = std::max(largest, std::abs(y[k] - 3 * y[k - 1] + 3 * y[k - 2] - y[k - 3]));
  return largest;
}

double noise_in_f64(const Hearing& hearing) { return noise_of_the_rule(hearing, 5.3e-8, true); }

// The largest ratio between two magnitudes of the point.
double spread_of(std::span<const double> point) {
  double smallest = INFINITY;
  for (const double x : point) smallest = x != 0 ? std::min(smallest, std::abs(x)) : smallest;
  return std::max(largest_magnitude(point) / smallest, 1.0);
}

// Whether the rule in f64 jumps within half a step to one side, by at least as much as is claimed.
bool claims_the_slope_beyond(const Hearing& hearing, double step) {
  return std::ranges::any_of(std::array{step, -step}, [&](double side) {
    Matrix points = repeated(hearing.subject.point(), 2);
    points(0, hearing.input) += side / 2;
    points(1, hearing.input) += 2 * side;
    const std::vector<double> beyond = hearing.entry_at(points, true);
    const double jump = beyond[0] - hearing.truth();
    const double share = (hearing.claimed - hearing.truth()) / jump;
    const double slack = noise::resolution(hearing.dtype);
    return std::abs(beyond[1] - beyond[0]) < slack * std::abs(jump) && share > noise::gross &&
           share < 1 + slack;
  });
}

// Whether the narrow value stays as it is over this step, to at least one side.
bool value_absorbs(const Hearing& hearing, double step) {
  Matrix points = repeated(hearing.subject.point(), 2);
  points(0, hearing.input) += step;
  points(1, hearing.input) -= step;
  const Answer moved = hearing.subject.values_at(points, false);
  const double value = hearing.subject.value()[hearing.output];
  return usable(moved) &&
         (moved.results(0, hearing.output) == value || moved.results(1, hearing.output) == value);
}

}  // namespace

// A higher derivative passes through the ops of a rule, where it may overflow on its way.
bool overflows_in_a_sound_rule(Hearing& hearing) {
  const Charge& charge = hearing.charge;
  return hearing.comparison.has_exact_rules() && hearing.subject.order() > 1 &&
         (charge.narrow_only ||
          hearing.comparison.exactly_right(charge.mode, charge.row, charge.col));
}

// A wrong formula stays wrong under a nudge or, if it needs this very point, becomes right.
bool error_scatters(Hearing& hearing) {
  const double epsilon = noise::epsilon(hearing.dtype);
  const double slack =
      std::clamp(noise::roundings * epsilon, 2 * noise::slight, noise::gross) * hearing.error;
  const std::vector<double> entries =
      hearing.entry_at(nudged_points(hearing.subject, hearing.dtype), hearing.wide);
  const auto stays = [&](double entry) { return std::abs(entry - hearing.claimed) <= slack; };
  // In a narrow dtype a right answer beside the point is as likely to be lucky rounding.
  const bool exact =
      hearing.dtype == DType::f64 || (hearing.dtype == DType::f32 && !hearing.charge.narrow_only);
  const auto strays = std::ranges::count_if(entries, [&](double entry) {
    return std::isfinite(entry) && !stays(entry) &&
           !(exact && std::abs(entry - hearing.truth()) <= slack);
  });
  // Reciprocals of a tiny input cancel to one of a few values, which may include the right one.
  const double x = std::abs(hearing.subject.point()[hearing.input]);
  const bool cancels =
      x > 0 && hearing.error * std::pow(x, hearing.subject.order()) <= noise::roundings * epsilon;
  const bool scatters = strays > (exact ? 1 : 0) ||
                        (cancels && !std::ranges::all_of(entries, stays)) ||
                        scatters_with_the_constants(hearing, slack);
  return scatters && !hearing.changes_on_repeating();
}

// A tiny constant can set a kink just beside a zero or a tie, and so can an offset that absorbs a
// small input. No common factor moves either. A narrow dtype then gives the slope of the far side,
// or one in between.
bool rounds_across_a_kink(Hearing& hearing) {
  if (!hearing.charge.narrow_only) return false;
  const double epsilon = noise::epsilon(hearing.dtype);
  const double x = std::abs(hearing.subject.point()[hearing.input]);
  if (claims_the_slope_beyond(hearing, epsilon * (x > 0 ? x : hearing.subject.largest_input())))
    return true;
  return x < 1 && value_absorbs(hearing, epsilon / 8) &&
         (claims_the_slope_beyond(hearing, epsilon) ||
          claims_the_slope_beyond(hearing, 4 * epsilon));
}

// Scaling all inputs alike may not stir the rounding of an ill-conditioned rule. In f64 only a
// slight error is excused, since a rule is noisy beside a removable singularity too.
bool rule_is_noisy(Hearing& hearing) {
  if (hearing.reference.coarse()) return false;
  if (hearing.charge.narrow_only)
    return noise_in_f64(hearing) / DBL_EPSILON * noise::epsilon(hearing.dtype) > hearing.error;
  return hearing.dtype == DType::f64 && hearing.error < noise::slight * hearing.scale() &&
         noise_in_f64(hearing) > hearing.error;
}

// The values need not show it: a backward pass may round where the forward pass does not.
bool rule_rounds_inside(Hearing& hearing) {
  // A number in half precision may be too small to move a value in half precision.
  const double claimed = hearing.claimed;
  if (hearing.truth() == 0 && hearing.error <= 2 * noise::largest_rounding_jump &&
      hearing.dtype == DType::f64 &&
      (round_to(DType::bf16, claimed) == claimed || round_to(DType::f16, claimed) == claimed))
    return true;
  return std::ranges::any_of(std::array{DType::f32, DType::bf16}, [&](DType inside) {
    const double rounding =
        hearing.comparison.rounding(hearing.charge.row, hearing.charge.col, inside);
    return noise::epsilon(inside) > noise::epsilon(hearing.dtype) &&
           hearing.error <= noise::allowances_of_a_warning(inside) * rounding &&
           noise_of_the_rule(hearing, 1.3 * noise::epsilon(inside), hearing.wide) > hearing.error;
  });
}

// Then it is not the function that f64 vouches for.
bool value_depends_on_dtype(Hearing& hearing) {
  const Subject& subject = hearing.subject;
  if (hearing.dtype == DType::f64 || !subject.narrow() || !hearing.reference.wide()) return false;
  const Answer wide = subject.values_around(repeated(subject.point(), 1), true);
  if (!usable(wide)) return true;
  const auto agrees = [&](int output, double share) {
    const double value = subject.value()[output];
    return std::abs(wide.results(0, output) - value) <= share * (std::abs(value) + noise::slight);
  };
  const double resolution = noise::resolution(subject.dtype());
  if (!agrees(hearing.output, resolution)) return true;
  // A zero is the same under any choice of sign or phase, as of an eigenvector. The rest show it.
  if (std::abs(subject.value()[hearing.output]) > resolution * noise::slight) return false;
  for (int output = 0; output < subject.outputs(); ++output) {
    const double size = std::abs(subject.value()[output]);
    if (std::isfinite(size) && size > noise::slight && !agrees(output, noise::gross)) return true;
  }
  return false;
}

// A zero that comes from overflow or underflow inside goes away at another scale.
bool zero_comes_from_the_range(Hearing& hearing) {
  if (hearing.dtype == DType::f64 || hearing.claimed != 0) return false;
  Matrix points = repeated(hearing.subject.point(), 4);
  for (int k = 0; k < points.rows; ++k) {
    const int exponent =
        std::ilogb(hearing.reference.range().max) / (k < 2 ? 2 : 6) * (k % 2 == 0 ? 1 : -1);
    for (double& x : points.row(k)) x = std::ldexp(x, exponent);
  }
  const auto nonzero = [](double entry) { return std::isfinite(entry) && entry != 0; };
  // Unless the point is all that the zero needs.
  return std::ranges::any_of(hearing.entry_at(points, hearing.wide), nonzero) &&
         std::ranges::none_of(
             hearing.entry_at(nudged_points(hearing.subject, hearing.dtype), hearing.wide),
             nonzero);
}

// Rounding can ruin a right formula at the ends of the range, where large terms cancel, as they do
// in exp(a - b), or where one absorbs a small term whole. None of that is left near 1.
bool needs_large_terms(Hearing& hearing) {
  const Subject& subject = hearing.subject;
  const double truth = std::abs(hearing.truth());
  if (std::abs(hearing.claimed + hearing.truth()) + hearing.estimate.best.bound <
      noise::exact_opposite * truth)
    return false;
  const double terms = std::max(hearing.comparison.hidden(hearing.charge.col), hearing.scale());
  const double rounding = noise::roundings * noise::epsilon(hearing.dtype);
  const double absorbed =
      std::min(noise::slight, rounding * std::pow(spread_of(subject.point()), 2 * subject.order()));
  const bool possible =
      noise::strains_the_range(subject, hearing.dtype) ||
      hearing.error <= noise::of_large_terms(subject, hearing.dtype, terms) ||
      hearing.error <= rounding * hearing.comparison.hidden(hearing.charge.col) * truth ||
      hearing.error <= absorbed * hearing.scale();
  return possible && !hearing.recurs_when_tamed();
}

}  // namespace jacfuzz
