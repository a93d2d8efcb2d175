#include "oracle/measure/line.h"

#include <map>
#include <set>

#include "oracle/decide/tolerances.h"

namespace jacfuzz {
namespace {

constexpr int line_purpose = 80;
constexpr int segment_count = 8;
constexpr int least_steps = 2;  // One jump, as at a threshold, says nothing of the rest of a line.

struct Sample {
  double t;
  double value = NAN;
  double slope = NAN;  // As it is claimed.
};

struct Segment {
  Sample from;
  Sample to;

  double length() const { return to.t - from.t; }
  double middle() const { return from.t + length() / 2; }
  double steepest() const { return std::max(std::abs(from.slope), std::abs(to.slope)); }
};

// One output as one input moves through representable numbers.
class Line {
 public:
  Line(const Reference& reference, const Subject& subject, const LineQuestion& question)
      : reference_(reference),
        subject_(subject),
        question_(question),
        sign_(question.truth.slope.value > question.claim ? 1 : -1),
        random_(subject.random(line_purpose)) {}

  // Of uneven lengths, so that they do not fall in step with a function's own steps.
  std::vector<Segment> segments(double low, double high, int count) {
    std::vector<double> cuts{low};
    for (int k = 1; k < count; ++k)
      cuts.push_back(low + (high - low) * (k + random_.uniform(-0.2, 0.2)) / count);
    cuts.push_back(high);
    return cut_at(std::move(cuts));
  }
  // From far nearer to zero than x to far beyond it.
  std::vector<Segment> across_scales(double x) {
    std::vector<double> cuts;
    for (int level = -10; level <= 6; ++level) cuts.push_back(x * std::pow(2.3, level));
    return cut_at(std::move(cuts));
  }
  Segment between(double a, double b) { return cut_at({a, b})[0]; }

  // The change in value that the claim does not explain, counted in the direction of the mismatch.
  double drift(const Segment& s) const {
    return sign_ * (s.to.value - s.from.value - (s.from.slope + s.to.slope) / 2 * s.length());
  }
  double rounding(const Segment& s) const {
    const FloatLimits type = limits(reference_.precision());
    double size = std::max(std::abs(s.from.value), std::abs(s.to.value)) + type.min_normal;
    // A function that rounds inside also rounds its input.
    if (reference_.precision() != subject_.dtype() || reference_.wide())
      size += std::max(std::abs(s.from.t), std::abs(s.to.t)) *
              std::abs((s.to.value - s.from.value) / s.length());
    return type.epsilon * size;
  }
  // Whether the drift exceeds the rounding of the values, the allowance, and the error of the
  // trapezoid rule, which is at most `bend` for each unit of length.
  bool drifts(const Segment& s, double bend) const {
    const double allowed =
        std::max(question_.allowance, noise::inherited(reference_.precision()) / 2 * s.steepest());
    return drift(s) > 1.5 * rounding(s) + (bend + allowed) * s.length();
  }
  bool drifts(const Segment& s) const { return drifts(s, std::abs(s.to.slope - s.from.slope) / 2); }

  // Bisects toward the half that has more of `amount`. Gives the segment that is left if it is a
  // jump: it stands out from its neighbours and from the rounding of a value in `dtype`. A pole
  // does not.
  template <class Amount>
  std::optional<Segment> jump_within(Segment s, const Amount& amount,
                                     std::optional<DType> dtype = {}) {
    // Within a few roundings of the other inputs, the value may flicker across the jump.
    for (int k = 0; k < (s.length() > 16 * noise_of_f64() ? 20 : 10); ++k) {
      const Sample middle = samples({s.middle()})[0];
      if (middle.t == s.from.t || middle.t == s.to.t) break;
      const Segment left{s.from, middle};
      const Segment right{middle, s.to};
      s = amount(left) > amount(right) ? left : right;
    }
    const std::vector<Sample> outer = samples({s.from.t - s.length(), s.to.t + s.length()});
    const double beside =
        std::fmax(std::abs(amount({outer[0], s.from})), std::abs(amount({s.to, outer[1]})));
    const double value = std::max(std::abs(s.from.value), std::abs(s.to.value));
    if (amount(s) >
        2 * noise::epsilon(dtype.value_or(reference_.precision())) * value + 3.5 * beside)
      return s;
    return std::nullopt;
  }

  double noise_of_f64() const { return noise::inherited(DType::f64) * subject_.largest_input(); }
  // The distance between floats around t.
  double spacing(double t) const {
    const FloatLimits type = limits(grid());
    return type.epsilon * std::max(std::abs(t), type.min_normal);
  }

  std::vector<Sample> samples(std::vector<double> places) {
    const int input = question_.partial.input;
    Matrix points = repeated(subject_.point(), 1);
    for (double& t : places) {
      t = round_to(grid(), t);
      if (!known_.try_emplace(t, Sample{t}).second || !std::isfinite(t)) continue;
      points.add_row(subject_.point());
      points(points.rows - 1, input) = t;
    }
    const Answer values = points.rows > 1 ? subject_.values_around(points, reference_.wide())
                                          : Answer{Status::raised};
    // A rule may raise where the function is not defined.
    Matrix defined(0, points.cols);
    for (int k = 1; usable(values) && k < points.rows; ++k) {
      const double value = values.results(k, question_.partial.output);
      known_[points(k, input)].value = value;
      if (std::isfinite(value)) defined.add_row(points.row(k));
    }
    const std::vector<double> slopes = entries_at(subject_, question_.partial, defined);
    for (int k = 0; k < defined.rows; ++k) known_[defined(k, input)].slope = slopes[k];
    std::vector<Sample> found;
    found.reserve(places.size());
    for (const double t : places) found.push_back(known_[t]);
    return found;
  }

 private:
  std::vector<Segment> cut_at(std::vector<double> cuts) {
    std::ranges::sort(cuts);
    const std::vector<Sample> ends = samples(std::move(cuts));
    std::vector<Segment> parts;
    for (std::size_t k = 1; k < ends.size(); ++k) parts.push_back({ends[k - 1], ends[k]});
    return parts;
  }
  DType grid() const {
    return reference_.wide() ? DType::f64 : subject_.input_dtype(question_.partial.input);
  }

  const Reference& reference_;
  const Subject& subject_;
  const LineQuestion& question_;
  double sign_;
  Random random_;
  std::map<double, Sample> known_;
};

// Which of these consecutive segments drift. Their neighbours' slopes show how the claim bends. If
// it zigzags throughout, as over many periods, its samples say little about its integral.
std::vector<bool> drifting(const Line& line, std::span<const Segment> parts) {
  const auto rate = [](const Segment& s) { return (s.to.slope - s.from.slope) / s.length(); };
  std::vector<double> bends;
  for (std::size_t k = 1; k < parts.size(); ++k) {
    const double bend = std::abs(rate(parts[k]) - rate(parts[k - 1])) * parts[k].length() / 2;
    bends.push_back(std::isnan(bend) ? INFINITY : bend);
  }
  std::vector<double> ranked = bends;
  std::ranges::sort(ranked);
  const double zigzag = ranked[ranked.size() / 2];
  std::vector<bool> flags;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const double of_ends = std::abs(parts[k].to.slope - parts[k].from.slope) / 2;
    const double of_neighbours =
        std::max(bends[k > 0 ? k - 1 : k], bends[std::min(k, bends.size() - 1)]);
    flags.push_back(line.drifts(
        parts[k], std::max(std::min(of_ends, of_neighbours), std::isinf(zigzag) ? 0 : zigzag)));
  }
  return flags;
}

// A stretch at x or right beside it in all of whose segments the value drifts, however it is cut.
// Noise, a kink or a jump would move only some.
std::optional<Segment> find_drift(Line& line, double x, double reach, double shortest,
                                  double zoom) {
  double low = x - reach;
  double high = x + reach;
  for (int depth = 0; depth < 16 && high - low >= shortest; ++depth) {
    // On a short stretch, the drift of each of many segments would be lost in the rounding.
    const int count = high - low >= 3 * shortest ? segment_count : segment_count / 2;
    const std::vector<Segment> parts = line.segments(low, high, count);
    const std::vector<bool> flags = drifting(line, parts);
    int own = 0;
    while (own + 1 < count && parts[own].to.t <= x) ++own;
    Range best{0, 0};
    for (int first = 0, last = 0; first < count; first = ++last) {
      while (last < count && flags[last]) ++last;
      if (first <= own + 1 && last >= own && last - first > best.size()) best = {first, last};
    }
    if (best.size() == count) {
      const std::vector<bool> again = drifting(line, line.segments(low, high, count - 1));
      if (std::count(again.begin(), again.end(), false) == 0)
        return Segment{parts.front().from, parts.back().to};
      best = {0, 0};
    }
    const double width = high - low;
    low = best.size() > 0 ? parts[best.first].from.t : x - width / zoom;
    high = best.size() > 0 ? parts[best.last - 1].to.t : x + width / zoom;
  }
  return std::nullopt;
}

// How many jumps make up the drift of a segment, if the claim is right between them, as for floor.
// It has to be right by a good part of the `error` that the steps are to explain.
int steps_in(Line& line, const Segment& whole, double error = INFINITY) {
  const double sign = std::copysign(1, line.drift(whole));
  const auto drift = [&](const Segment& s) { return sign * line.drift(s); };
  const double density = drift(whole) / whole.length();
  // The shortest length over which an even drift would show.
  const double length = std::max(
      {4 * line.rounding(whole) / density, line.spacing(whole.middle()), whole.length() / 4096});
  if (!(density > std::abs(whole.to.slope - whole.from.slope) / 2 && length < whole.length()))
    return 0;
  std::vector<double> places{whole.from.t};
  for (const double share : {0.13, 0.41, 0.56, 0.88}) {
    const double start = whole.from.t + share * (whole.length() - length);
    places.insert(places.end(), {start, start + length});
  }
  places.push_back(whole.to.t);
  const std::vector<Sample> ends = line.samples(places);
  bool has_a_plateau = false;
  for (std::size_t k = 1; k + 1 < ends.size(); k += 2) {
    const Segment part{ends[k], ends[k + 1]};
    has_a_plateau |= std::abs(drift(part)) <
                     std::min(density, error) * part.length() / 4 + line.rounding(part) / 2;
  }
  int jumps = 0;
  for (std::size_t k = 0; has_a_plateau && jumps < least_steps && k < ends.size(); k += 2) {
    const Segment part{k == 0 ? ends[0] : ends[k - 1], ends[k + 1]};
    const std::optional<Segment> jump = line.jump_within(part, drift);
    // At a pole the claim is as steep as the values.
    const double height = jump ? drift(*jump) - 2 * jump->steepest() * jump->length() : 0;
    jumps += height > std::max(density * length / 8, line.noise_of_f64()) ? 1 : 0;
  }
  return jumps;
}

// Whether the value drifts as much on parts that are only some hundred roundings long. No step is
// then wider than those, and nothing has to be sought elsewhere.
bool drifts_at_the_finest_scale(Line& line, const Segment& whole) {
  const double density = line.drift(whole) / whole.length();
  const double length = 256 * std::max(line.rounding(whole) / density, line.spacing(whole.to.t));
  return 64 * length < whole.length() &&
         std::ranges::all_of(
             std::array{0.27, 0.71},
             [&](double at) {
               const double start = whole.from.t + at * whole.length();
               const Segment part = line.between(start, start + length);
               return std::abs(line.drift(part) / (density * part.length()) - 1) < 0.5;
             });
}

// Steps can be finer than the floats around x. They show where floats are denser, or steps wider.
bool has_steps(Line& line, double x, double error = INFINITY) {
  int jumps = 0;
  for (const Segment& part : line.across_scales(x))
    jumps += jumps < least_steps ? steps_in(line, part, error) : 0;
  return jumps >= least_steps;
}

// Steps as low as those of half precision are rounding only if they lie where the input rounds.
// Otherwise a claim that is right on their plateaus may be intended.
bool has_low_steps(Line& line, const Segment& stretch) {
  const double density = line.drift(stretch) / stretch.length();
  const auto is_on_a_plateau = [&](const Segment& part) {
    const Segment tiny =
        line.between(part.to.t, part.to.t - 1e-5 * std::max(std::abs(part.to.t), part.length()));
    return std::abs(line.drift(tiny)) < density * tiny.length() / 4;
  };
  if (std::ranges::none_of(line.segments(stretch.from.t, stretch.to.t, segment_count),
                           is_on_a_plateau))
    return false;
  const auto jumps_elsewhere = [&](const Segment& part) -> std::optional<bool> {
    const std::optional<Segment> jump =
        line.jump_within(part, [&](const Segment& s) { return line.drift(s); }, DType::f64);
    if (!jump) return std::nullopt;
    return std::ranges::all_of(std::array{DType::bf16, DType::f16}, [&](DType dtype) {
      return round_to(dtype, jump->from.t) == round_to(dtype, jump->to.t);
    });
  };
  // Even steps coincide with those of a dtype at one magnitude, as round(x) does with f16 at 1500.
  return jumps_elsewhere(stretch).value_or(true) ||
         jumps_elsewhere(line.between(stretch.from.t / 3, stretch.to.t / 3)).value_or(false);
}

// A result that is a whole number wherever it is sampled is all steps, however fine they are.
// That counts only where its dtype has room for fractions.
bool takes_whole_values(Line& line, const Segment& stretch, const Subject& subject, int output) {
  constexpr double least_bits = 16;  // So many bits of fractions are not all zero by chance.
  std::set<double> values;
  for (const Segment& part : line.segments(stretch.from.t, stretch.to.t, segment_count))
    values.insert(part.to.value);
  if (std::ranges::any_of(values, [](double y) { return y != std::round(y); })) return false;
  const Subject moderate = subject.with_inputs_near_one().value_or(subject);
  const Answer others =
      moderate.values_at(moderate.ring(moderate.proportional_directions(8, 0), 0.7), false);
  for (int k = 0; usable(others) && k < others.results.rows; ++k) {
    if (std::isfinite(others.results(k, output))) values.insert(others.results(k, output));
  }
  double bits = 0;
  for (const double y : values) {
    if (y != std::round(y)) return false;
    if (y != 0) bits += std::max(0.0, -std::logb(noise::epsilon(subject.dtype()) * y));
  }
  return bits >= least_bits;
}

// Whether the drift is that of one plateau of a function that rounds inside, as (x + 1000) - 1000
// does. A jump at its end then makes up for it.
bool is_a_plateau(Line& line, const Segment& whole, double x, bool coarse) {
  // The ends of the stretch may lie just beyond those of the plateau.
  const Segment stretch = line.between(whole.from.t + whole.length() / segment_count,
                                       whole.to.t - whole.length() / segment_count);
  const double unit = std::max(std::abs(x), 1.0);
  const bool flat = stretch.from.value == stretch.to.value;
  const auto repaid = [&](const Segment& s) {
    return flat ? std::abs(s.to.value - s.from.value) : -line.drift(s);
  };
  // How far the plateau reaches to this side, if it ends in a jump that makes up for the drift.
  const auto reach = [&](double side, double farthest) -> double {
    double near = side > 0 ? stretch.to.t : stretch.from.t;
    for (double step = stretch.length() / 2; step < farthest; step *= 3) {
      const Segment next = line.between(near, near + side * step);
      near += side * step;
      if (flat ? next.from.value == next.to.value : line.drifts(next)) continue;
      const std::optional<Segment> jump = line.jump_within(next, repaid);
      const double height = jump ? repaid(*jump) : 0;
      // In f64, only a quantiser has tall steps of an ordinary width.
      const double width = std::abs(near - x) / unit;
      const bool of_rounding = coarse || width > 4 || width < 0.1 ||
                               height < noise::largest_rounding_jump * std::abs(stretch.to.value);
      return of_rounding && height > (flat ? 0 : line.drift(stretch) / 4) ? width : INFINITY;
    }
    return INFINITY;
  };
  // One end is enough where the function saturates, or where that end is very near. The other may
  // then be a jump of the function's own, such as a half turn.
  const double farthest = unit * (flat ? 1e10 : 1e3);
  const double left = reach(-1, farthest);
  const double enough = flat ? DBL_MAX : noise::smallest_ordinary;
  if (left < enough) return true;
  const double right = reach(1, flat || std::isfinite(left) ? farthest : 3 * unit * enough);
  return right < enough || std::isfinite(left + right);
}

// Whether the claim is wrong at this very point: its nearest neighbours claim something else. Those
// whose values are noise, as beside a removable singularity, do not count. On a coarse grid of
// floats, a feature of the function could lie between them.
bool is_an_outlier(Line& line, double x, const LineQuestion& question, DType precision) {
  const Interval& truth = question.truth.slope;
  const double error = truth.distance(question.claim);
  const double centre = line.samples({x})[0].value;
  const double noise =
      noise::inherited(precision) * (std::max(std::abs(centre), std::abs(truth.value * x)) + 1);
  const auto deviation = [&](const Sample& s) {
    return std::abs(s.value - centre - truth.value * (s.t - x));
  };
  const auto claims_the_same = [&](const Sample& s) {
    return std::abs(s.slope - question.claim) < error / 2;
  };
  // In f64 no feature is as narrow as the tolerance of a solver that runs to the last digits.
  const double nearest = (precision == DType::f64 ? 64 : 2) * line.spacing(x);
  double step = x != 0 ? nearest : std::max(1e-40, 4 * limits(precision).min_normal);
  const double farthest = question.truth.step;
  if (step >= noise::resolution(DType::f32) * std::min(farthest, 1.0) ||
      error <= noise::margin * truth.radius)
    return false;
  double nearer = INFINITY;
  for (; step < farthest; step = std::max(30 * step, DBL_EPSILON * farthest)) {
    const std::vector<Sample> sides = line.samples({x - step, x + step});
    // Noise fades with the distance, while the offset behind a narrow feature stays.
    const double off = deviation(sides[0]) + deviation(sides[1]);
    const double tolerated = std::min(error * step, std::exchange(nearer, off)) / 2;
    if (!(off <= std::max(2 * noise, tolerated))) continue;
    // At a kink, a claim may lie between the slopes of the two sides.
    const double left = sides[0].slope - question.claim;
    const double right = sides[1].slope - question.claim;
    const bool between = left * right < 0 && std::abs(left - right) < 8 * error;
    return !between && std::ranges::none_of(sides, claims_the_same);
  }
  return false;
}

}  // namespace

LineResult test_along_the_line(const Reference& reference, const LineQuestion& question) {
  const Subject& subject = reference.subject();
  const double x = subject.point()[question.partial.input];
  const double error = question.truth.slope.distance(question.claim);
  Line line(reference, subject, question);
  if (is_an_outlier(line, x, question, reference.precision())) return LineResult::refutes;
  const double rounding =
      noise::epsilon(reference.precision()) * std::abs(subject.value()[question.partial.output]);
  const double shortest = segment_count * std::max(rounding / error, line.spacing(x) / 2);
  const double reach =
      std::min(std::max(question.truth.step, 8 * shortest), 1024 * std::max(std::abs(x), 1.0));
  const std::optional<Segment> stretch =
      find_drift(line, x, reach, shortest, reference.coarse() ? 6 : 24);
  if (!stretch) return LineResult::unresolved;
  if (question.has_no_steps) return LineResult::refutes;
  // Where floats lie this far apart, each can be at nearly the same place of a period.
  const bool looks_flat = question.truth.slope.admits(0) ||
                          std::abs(question.truth.slope.value) < noise::slight * error;
  if (line.spacing(x) > 0.5 && looks_flat) return LineResult::unresolved;
  if (is_a_plateau(line, *stretch, x, reference.coarse())) return LineResult::is_quantised;
  const bool resolved = !reference.coarse() && rounding < noise::cancelled && subject.is_ordinary();
  if (resolved && drifts_at_the_finest_scale(line, *stretch)) return LineResult::refutes;
  if (steps_in(line, *stretch) > 0 ||
      has_steps(line, x != 0 ? x : stretch->to.t, reference.coarse() ? INFINITY : error) ||
      (question.claim == 0 && takes_whole_values(line, *stretch, subject, question.partial.output)))
    return LineResult::has_steps;
  const bool rounds_inside = reference.wide() || reference.precision() != subject.dtype();
  if (rounds_inside && noise::is_half(reference.precision()) && has_low_steps(line, *stretch))
    return LineResult::has_steps;
  // Other inputs can make steps too fine or too low to show anywhere on this line.
  const std::optional<Subject> moderate = resolved ? std::nullopt : subject.with_inputs_near_one();
  if (!moderate) return LineResult::refutes;
  Line other(reference, *moderate, question);
  return has_steps(other, 3.1) || has_steps(other, -3.1) ? LineResult::has_steps
                                                         : LineResult::refutes;
}

}  // namespace jacfuzz
