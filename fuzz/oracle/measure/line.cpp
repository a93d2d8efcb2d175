#include "oracle/measure/line.h"

#include <map>

#include "oracle/decide/tolerances.h"

namespace jacfuzz {
namespace {

constexpr int line_purpose = 80;
constexpr int segment_count = 8;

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
    const std::vector<Sample> ends = samples(cuts);
    std::vector<Segment> parts;
    for (int k = 0; k < count; ++k) parts.push_back({ends[k], ends[k + 1]});
    return parts;
  }
  Segment between(double a, double b) { return segments(std::min(a, b), std::max(a, b), 1)[0]; }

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
    const double claimed = std::max(std::abs(s.from.slope), std::abs(s.to.slope));
    const double allowed =
        std::max(question_.allowance, noise::inherited(reference_.precision()) / 2 * claimed);
    return drift(s) > 1.5 * rounding(s) + (bend + allowed) * s.length();
  }
  bool drifts(const Segment& s) const { return drifts(s, std::abs(s.to.slope - s.from.slope) / 2); }

  // Closes in on the half that has more of `amount`. Gives the height there if it stands out from
  // that of its neighbours, as at a jump, and otherwise 0.
  template <class Amount, class Height>
  double jump_within(Segment s, const Amount& amount, const Height& height) {
    for (int k = 0; k < 20; ++k) {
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
    return amount(s) > 2 * (noise::epsilon(reference_.precision()) * value + beside) ? height(s)
                                                                                     : 0;
  }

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
      if (std::isfinite(known_[points(k, input)].value = value)) defined.add_row(points.row(k));
    }
    const std::vector<double> slopes = entries_at(subject_, question_.partial, defined);
    for (int k = 0; k < defined.rows; ++k) known_[defined(k, input)].slope = slopes[k];
    std::vector<Sample> found;
    found.reserve(places.size());
    for (const double t : places) found.push_back(known_[t]);
    return found;
  }

 private:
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

// Which of these consecutive segments drift. Their neighbours' slopes show how the claim bends.
std::vector<bool> drifting(const Line& line, std::span<const Segment> parts) {
  const auto rate = [](const Segment& s) { return (s.to.slope - s.from.slope) / s.length(); };
  std::vector<bool> flags;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const Segment& s = parts[k];
    const double before = std::abs(rate(s) - rate(parts[k > 0 ? k - 1 : k]));
    const double after = std::abs(rate(s) - rate(parts[std::min(k + 1, parts.size() - 1)]));
    flags.push_back(line.drifts(s) || line.drifts(s, std::max(before, after) * s.length() / 2));
  }
  return flags;
}

// A stretch at x or right beside it in all of whose segments the value drifts, however it is cut.
// Noise, a kink or a jump would move only some.
std::optional<Segment> find_drift(Line& line, double x, double reach, double shortest,
                                  double zoom) {
  double low = x - reach;
  double high = x + reach;
  for (int depth = 0; depth < 12 && high - low >= shortest; ++depth) {
    const std::vector<Segment> parts = line.segments(low, high, segment_count);
    const std::vector<bool> flags = drifting(line, parts);
    int own = 0;
    while (own + 1 < segment_count && parts[own].to.t <= x) ++own;
    Range best{0, 0};
    for (int first = 0, last = 0; first < segment_count; first = ++last) {
      while (last < segment_count && flags[last]) ++last;
      if (first <= own + 1 && last >= own && last - first > best.size()) best = {first, last};
    }
    if (best.size() == segment_count) {
      const std::vector<bool> again = drifting(line, line.segments(low, high, segment_count - 1));
      if (std::count(again.begin(), again.end(), false) > 0) return std::nullopt;
      return Segment{parts.front().from, parts.back().to};
    }
    const double width = high - low;
    low = best.size() > 0 ? parts[best.first].from.t : x - width / zoom;
    high = best.size() > 0 ? parts[best.last - 1].to.t : x + width / zoom;
  }
  return std::nullopt;
}

// Whether the drift of a segment lies in jumps, between which the claim is right, as for floor.
bool has_steps_in(Line& line, const Segment& whole) {
  const double sign = std::copysign(1, line.drift(whole));
  const auto drift = [&](const Segment& s) { return sign * line.drift(s); };
  const double density = drift(whole) / whole.length();
  // The shortest over which an even drift would show.
  const double length = std::max(
      {4 * line.rounding(whole) / density, line.spacing(whole.middle()), whole.length() / 4096});
  if (!(density > std::abs(whole.to.slope - whole.from.slope) / 2 && length < whole.length()))
    return false;
  const bool agrees = std::ranges::any_of(std::array{0.13, 0.41, 0.56, 0.88}, [&](double share) {
    const double start = whole.from.t + share * (whole.length() - length);
    const Segment part = line.between(start, start + length);
    return std::abs(drift(part)) < density * part.length() / 4 + line.rounding(part) / 2;
  });
  // At a pole the claim is as steep as the values.
  const auto unclaimed = [&](const Segment& s) {
    return drift(s) - 2 * std::max(std::abs(s.from.slope), std::abs(s.to.slope)) * s.length();
  };
  return agrees && line.jump_within(whole, drift, unclaimed) > density * length / 8;
}

// Steps can be finer than the floats around x. They show where floats are denser, or steps wider.
bool has_steps(Line& line, double x) {
  return std::ranges::any_of(std::array{0, -1, 1, -2, 2, -3, 3, -4, -5}, [&](int level) {
    const double t = x * std::pow(5.3, level);
    return has_steps_in(line, line.between(t, t / 2.3));
  });
}

// Steps as low as those of half precision are rounding only if the input is what is rounded.
// Otherwise a claim that is right on their treads may be meant.
bool has_low_steps(Line& line, const Segment& stretch) {
  const double density = line.drift(stretch) / stretch.length();
  const std::vector<Segment> parts = line.segments(stretch.from.t, stretch.to.t, segment_count);
  const auto is_on_a_tread = [&](const Segment& part) {
    const Segment tiny =
        line.between(part.to.t, part.to.t - 1e-5 * std::max(std::abs(part.to.t), part.length()));
    return std::abs(line.drift(tiny)) < density * tiny.length() / 4;
  };
  const auto is_rounded_to = [&](DType dtype) {
    return std::ranges::all_of(parts, [&](const Segment& part) {
      const Segment moved = line.between(part.to.t, round_to(dtype, part.to.t));
      return std::abs(line.drift(moved)) <= density * moved.length() / 4;
    });
  };
  return std::ranges::any_of(parts, is_on_a_tread) && !is_rounded_to(DType::bf16) &&
         !is_rounded_to(DType::f16);
}

// Whether the drift is that of one tread of a function that rounds inside, as (x + 1000) - 1000
// does. A jump at its end then makes up for it.
bool is_a_tread(Line& line, const Segment& stretch, double x, double unit, bool coarse) {
  const bool flat = stretch.from.value == stretch.to.value;
  const double farthest = unit * (flat ? 1e10 : 1e3);
  const auto repaid = [&](const Segment& s) {
    return flat ? std::abs(s.to.value - s.from.value) : -line.drift(s);
  };
  return std::ranges::any_of(std::array{-1.0, 1.0}, [&](double side) {
    double near = side > 0 ? stretch.to.t : stretch.from.t;
    for (double step = stretch.length() / 2; step < farthest; step *= 3) {
      const Segment next = line.between(near, near + side * step);
      near += side * step;
      if (flat ? next.from.value == next.to.value : line.drifts(next)) continue;
      const double height = line.jump_within(next, repaid, repaid);
      // In f64, only a quantiser has tall steps of an ordinary width.
      const double width = std::abs(near - x) / unit;
      const bool of_rounding = coarse || width > 4 || width < 0.1 ||
                               height < noise::largest_rounding_jump * std::abs(stretch.to.value);
      return of_rounding && height > (flat ? 0 : line.drift(stretch) / 4);
    }
    return false;
  });
}

// Whether the claim is wrong at this very point: its nearest neighbours claim something else. On a
// coarse grid of floats, a feature of the function could lie between them.
bool is_an_outlier(Line& line, double x, const LineQuestion& question, DType precision) {
  const double step =
      x != 0 ? 2 * line.spacing(x) : std::max(1e-40, 4 * limits(precision).min_normal);
  const double error = question.truth.slope.distance(question.claim);
  const double centre = line.samples({x})[0].value;
  const double terms = std::max(std::abs(centre), std::abs(question.truth.slope.value * x)) + 1;
  const auto differs = [&](const Sample& s) {
    const double unexplained = std::abs(s.value - centre - question.truth.slope.value * (s.t - x));
    return unexplained <= noise::inherited(precision) * terms &&
           !(std::abs(s.slope - question.claim) < error / 2);
  };
  return step < noise::resolution(DType::f32) * question.truth.step &&
         error > noise::margin * question.truth.slope.radius &&
         std::ranges::all_of(line.samples({x - step, x + step}), differs);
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
  // Where floats lie this far apart, a whole period can lie between two of them.
  if (line.spacing(x) > 0.5 && question.truth.slope.admits(0)) return LineResult::unresolved;
  if (is_a_tread(line, *stretch, x, std::max(std::abs(x), 1.0), reference.coarse()))
    return LineResult::has_treads;
  if (has_steps_in(line, *stretch) || has_steps(line, x != 0 ? x : stretch->to.t))
    return LineResult::has_steps;
  const bool rounds_inside = reference.wide() || reference.precision() != subject.dtype();
  if (rounds_inside && noise::is_half(reference.precision()) && has_low_steps(line, *stretch))
    return LineResult::has_steps;
  // Other inputs can make steps too fine or too low to show anywhere on this line.
  const std::optional<Subject> tame = subject.tamed();
  if (!tame) return LineResult::refutes;
  Line other(reference, *tame, question);
  return has_steps(other, x < 0 ? -3.1 : 3.1) ? LineResult::has_steps : LineResult::refutes;
}

}  // namespace jacfuzz
