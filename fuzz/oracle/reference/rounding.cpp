#include "oracle/reference/rounding.h"

#include <algorithm>
#include <bit>
#include <set>

#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

constexpr int rounding_purpose = 40;
// Equal distances could each span as many stairs, and look smooth.
constexpr std::array sampled{1.0, 2.137, 2.871, 4.059, 5.243, 5.919, 7.093, 8.0};
constexpr int samples = sampled.size();

// Points that start beside the subject's point times `scale`.
struct Line {
  double scale;
  double spacing;                   // Relative to each input, or to 1. Away from zero if positive.
  bool beside_the_largest = false;  // Relative to the largest input, which may absorb the others.
};
// Half precision rounds every few samples of the first line, where a slope is about 1.
constexpr std::array lines{Line{1, 0x1p-9},      Line{1, 0x1p-5},    Line{0.137, 0x1p-7},
                           Line{0.0137, 0x1p-7}, Line{2.71, 0x1p-5}, Line{1, 0x1p-5, true}};
constexpr std::size_t near_lines = 2;

class LineProbe {
 public:
  LineProbe(const Subject& subject, bool wide, Line line, double least = 0)
      : subject_(subject), wide_(wide), line_(line), least_(least), paces_(subject.inputs()) {
    Random random(subject.random(rounding_purpose).bits() +
                  std::bit_cast<std::uint64_t>(line.scale + line.spacing));
    const int lead = random.below(subject.inputs());
    for (int j = 0; j < subject.inputs(); ++j) {
      const double x = line.scale * subject.point()[j];
      if (std::isfinite(x))
        paces_[j] = (x < 0 ? -1 : 1) * random.uniform(j == lead ? 0.7 : 0.1, 1) *
                    std::max(std::abs(x), line.beside_the_largest ? subject.largest_input() : 1);
    }
    values_ = values_at(sampled);
    if (!all_finite(values_.data) && all_finite(subject.value())) {
      line_.spacing *= -1;  // Back from the edge of the domain.
      values_ = values_at(sampled);
    }
  }

  const Matrix& values() const { return values_; }

  bool moves() const {
    for (int i = 0; i < values_.cols; ++i) {
      if (std::abs(values_(samples - 1, i) - values_(0, i)) > 0) return true;
    }
    return false;
  }

  // The outputs that may have stairs, the roughest first.
  std::vector<int> rough_outputs() const {
    std::vector<std::pair<double, int>> ranked;
    for (int i = 0; i < values_.cols; ++i) {
      if (const double relative = roughness(i) / size(i); relative > least_)
        ranked.emplace_back(-relative, i);
    }
    std::ranges::sort(ranked);
    std::vector<int> outputs;
    outputs.reserve(ranked.size());
    for (const auto& [relative, i] : ranked) outputs.push_back(i);
    return outputs;
  }

  // The height of an output's stairs relative to its size, or 0. A kink or a bend is rough too, and
  // a single jump is the function's own.
  double stairs(int i) const {
    constexpr double half = samples / 2.0;
    constexpr double most_at_once = 32;  // The rounding of many inputs adds up.
    const double first = jump_within(i, 1, half);
    const double second = first > 0 ? jump_within(i, half, samples) : 0;
    if (second == 0) return 0;
    const double jump = std::max(first, second);
    if (jump > noise::largest_rounding_jump * size(i)) return 0;
    return std::clamp(roughness(i), jump / 2, most_at_once * jump) / size(i);
  }

 private:
  Matrix values_at(std::span<const double> places) const {
    Matrix points(static_cast<int>(places.size()), subject_.inputs());
    for (int k = 0; k < points.rows; ++k) {
      for (int j = 0; j < points.cols; ++j)
        points(k, j) = line_.scale * subject_.point()[j] + places[k] * line_.spacing * paces_[j];
    }
    Answer answer = subject_.values_around(points, wide_);
    return answer.status == Status::ok ? std::move(answer.results)
                                       : Matrix(points.rows, subject_.outputs(), NAN);
  }

  // Fourth differences leave little of a smooth function. These are scaled to the noise of a value.
  double roughness(int i) const {
    double largest = 0;
    for (int first = 0; first + 4 < samples; ++first) {
      double sum = 0;
      double squares = 0;
      for (int k = first; k <= first + 4; ++k) {
        double product = 1;
        for (int other = first; other <= first + 4; ++other)
          product *= other == k ? 1 : sampled[k] - sampled[other];
        sum += (values_(k, i) - values_(first, i)) / product;
        squares += 1 / (product * product);
      }
      largest = std::max(largest, std::abs(sum) / std::sqrt(squares));
    }
    return largest;
  }

  // Rounded inputs move a value by its slope, which counts only if it is a trend and no sawtooth.
  double size(int i) const {
    const double rise = std::abs(values_(samples - 1, i) - values_(0, i));
    double way = 0;
    for (int k = 1; k < samples; ++k) way += std::abs(values_(k, i) - values_(k - 1, i));
    const double slope = 2 * rise > way ? rise / (samples * std::abs(line_.spacing)) : 0;
    return std::abs(values_(0, i)) + slope;
  }

  double jump_within(int i, double from, double to) const {
    const double trend = values_(samples - 1, i) < values_(0, i) ? -1 : 1;
    const double jump = jump_towards(trend, i, from, to);
    return jump > 0 ? jump : jump_towards(-trend, i, from, to);
  }

  // Closes in on the part that rises most, or falls most. How far it stands out from its neighbours
  // shrinks with the part at a kink, and stays at a jump.
  double jump_towards(double sign, int i, double from, double to) const {
    // Stairs of one height could fall evenly to equal parts.
    constexpr std::array cuts{0.0, 0.2317, 0.5093, 0.7411, 1.0};
    constexpr int parts = cuts.size() - 1;
    // Over three zooms a kink keeps 1/64, and the rounding of many inputs 1/8.
    constexpr double least_kept = 1.0 / 16;
    std::array<double, 8> spreads{};
    const auto lately = [&](std::size_t zoom) {
      return std::max(spreads[zoom - 1], spreads[zoom]);
    };
    for (std::size_t zoom = 0; zoom < spreads.size(); ++zoom) {
      std::array places = cuts;
      for (double& place : places) place = from + place * (to - from);
      const Matrix values = values_at(places);
      std::array<double, parts> excess{};
      for (int k = 0; k < parts; ++k) {
        const double share = (cuts[k + 1] - cuts[k]) * (values(parts, i) - values(0, i));
        excess[k] = sign * (values(k + 1, i) - values(k, i) - share);
      }
      if (!all_finite(excess)) return 0;
      const auto [lowest, highest] = std::ranges::minmax_element(excess);
      spreads[zoom] = *highest - *lowest;
      if (zoom > 1 && lately(zoom) < least_ * size(i)) return 0;
      from = places[highest - excess.data()];
      to = places[highest - excess.data() + 1];
    }
    return lately(7) > least_kept * lately(4) ? lately(7) : 0;
  }

  const Subject& subject_;
  bool wide_;
  Line line_;
  double least_;  // The share of its size by which an output has to jump.
  std::vector<double> paces_;
  Matrix values_;
};

double spacing_at(DType dtype, double x) {
  return std::ldexp(limits(dtype).epsilon,
                    std::ilogb(std::max(std::abs(x), limits(dtype).min_normal)));
}

// Floats need their last bit at every magnitude, and the smallest values on a fixed grid never do.
bool results_fill(DType dtype, std::span<const double> values) {
  std::set<double> sizes;
  for (const double y : values) {
    if (std::isfinite(y) && y != 0) sizes.insert(std::abs(y));
  }
  std::set<int> magnitudes;
  std::size_t rank = 0;
  for (const double y : sizes) {
    if (round_to(dtype, y) != y || (magnitudes.empty() && 3 * rank++ > sizes.size())) return false;
    if (std::fmod(y, 2 * spacing_at(dtype, y)) != 0) magnitudes.insert(std::ilogb(y));
  }
  return magnitudes.size() > 1;
}

// The outputs that jump just where the inputs, moved a little and times `scale`, round the other
// way.
std::vector<int> jumps_between_floats(const Subject& subject, DType dtype, bool wide,
                                      double scale) {
  constexpr double hair = 0x1p-10;
  constexpr std::array shares{0.5 - 3 * hair, 0.5 - hair, 0.5 + hair};
  Random random(subject.random(rounding_purpose).bits() + std::bit_cast<std::uint64_t>(scale));
  const std::vector<double> near = beside(subject.point(), DType::bf16, random);
  Matrix points(shares.size(), subject.inputs());
  for (int j = 0; j < points.cols; ++j) {
    const double x = round_to(dtype, scale * near[j]);
    // Not all at once, which a difference of two inputs would not show.
    const bool crosses = points.cols == 1 || random.chance(0.5);
    for (int k = 0; k < points.rows; ++k)
      points(k, j) = x + (crosses ? std::copysign(shares[k] * spacing_at(dtype, x), x) : 0);
  }
  const Answer answer = subject.values_around(points, wide);
  const double least = noise::is_half(dtype) ? noise::least_half_jump : noise::least_single_jump;
  std::vector<int> outputs;
  for (int i = 0; answer.status == Status::ok && i < subject.outputs(); ++i) {
    const double before = std::abs(answer.results(1, i) - answer.results(0, i));
    const double across = std::abs(answer.results(2, i) - answer.results(1, i));
    if (across > noise::clear_of_rounding * before + least * std::abs(answer.results(1, i)))
      outputs.push_back(i);
  }
  return outputs;
}

// Stairs that are too tall, or too far apart, for a line to show.
bool rounds_inputs_to_half(const Subject& subject, bool wide) {
  for (const double scale : {1.0, 0.93, 1.13, 0.71, 0.37, 1.9, 0.11, 0.031}) {
    for (const DType dtype : {DType::bf16, DType::f16}) {
      if (!jumps_between_floats(subject, dtype, wide, scale).empty()) return true;
    }
  }
  return false;
}

// Whether the first change to each side is a low step onto another plateau, as where a large term
// absorbs the inputs. No line need reach two such steps.
bool lies_on_a_low_stair(const Subject& subject, bool wide) {
  constexpr int rungs = 24;
  constexpr double hair = 0x1p-24;
  const Matrix direction = subject.proportional_directions(1, rounding_purpose);
  return std::ranges::all_of(std::array{1.0, -1.0}, [&](double side) {
    Matrix points = repeated(subject.point(), 2 * rungs);
    for (int k = 1; k < points.rows; ++k) {
      const double step = k == 1 ? hair : std::ldexp(1 + (k % 2) * hair, k / 2 - 14);
      for (int j = 0; j < points.cols; ++j) points(k, j) += side * step * direction(0, j);
    }
    const Answer answer = subject.values_around(points, wide);
    for (int i = 0; answer.status == Status::ok && i < subject.outputs(); ++i) {
      const auto y = [&](int k) { return answer.results(k, i); };
      int k = 1;
      while (k < points.rows - 1 && y(k) == y(0)) ++k;
      const double height = std::abs(y(k) / y(0) - 1);
      if (k % 2 == 0 && y(k + 1) == y(k) && height > noise::least_half_jump &&
          height <= noise::largest_rounding_jump)
        return true;
    }
    return false;
  });
}

bool is_flat(const Subject& subject, bool wide) {
  const LineProbe probe(subject, wide, {1, 0x1p-20});
  return !probe.moves();
}

}  // namespace

DType rounding_inside(const Subject& subject, DType known, bool wide, bool far) {
  if (noise::is_half(known)) return known;
  const double least = known == DType::f64 ? noise::least_single_jump : noise::least_half_jump;
  bool moved = false;
  bool smooth = true;
  bool plain = false;
  for (std::size_t k = 0; k < lines.size(); ++k) {
    if (!far && moved && (smooth || k >= near_lines)) break;
    const LineProbe probe(subject, wide, lines[k], least);
    const std::vector<int> rough = probe.rough_outputs();
    // The roughest are often those beside a singularity, so a typical one is tried too.
    for (const std::size_t rank : std::set{std::size_t{0}, rough.size() / 2}) {
      const double height = rough.empty() ? 0 : probe.stairs(rough[rank]);
      if (height > 0) return height > noise::least_half_jump ? DType::bf16 : DType::f32;
    }
    moved = moved || probe.moves();
    smooth = rough.empty();
    plain = plain || (k == 0 && moved && smooth);
  }
  if (plain && !far) return known;
  const bool rounds = rounds_inputs_to_half(subject, wide) ||
                      (is_flat(subject, wide) && lies_on_a_low_stair(subject, wide));
  return rounds ? DType::bf16 : known;
}

bool rounds_to_floats(const Subject& subject, int output, DType precision, bool wide) {
  std::vector<double> values;
  for (const Line line : lines) {
    const LineProbe probe(subject, wide, line);
    for (int k = 0; k < samples; ++k) values.push_back(probe.values()(k, output));
  }
  return std::ranges::any_of(std::array{DType::bf16, DType::f16, DType::f32}, [&](DType dtype) {
    const auto jumps = [&](double scale) {
      return std::ranges::any_of(std::array{1.0, 0.93, 1.13, 0.83}, [&](double factor) {
        return std::ranges::count(jumps_between_floats(subject, dtype, wide, factor * scale),
                                  output) > 0;
      });
    };
    const bool inputs_round = wide || dtype != subject.dtype();
    return noise::is_half(dtype) == noise::is_half(precision) &&
           (results_fill(dtype, values) ||
            (inputs_round && jumps(1) && jumps(lines[near_lines].scale)));
  });
}

}  // namespace jacfuzz
