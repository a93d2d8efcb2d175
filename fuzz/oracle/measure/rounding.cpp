#include "oracle/measure/rounding.h"

#include <algorithm>
#include <bit>
#include <set>

#include "oracle/decide/tolerances.h"

namespace jacfuzz {
namespace {

constexpr int rounding_purpose = 40;
// Equal distances could each span as many quantisation steps, and look smooth.
constexpr std::array sampled{1.0, 2.137, 2.871, 4.059, 5.243, 5.919, 7.093, 8.0};
constexpr int samples = sampled.size();

// Points that start beside the subject's point times `scale`.
struct Track {
  double scale;
  double spacing;                   // Relative to each input, or to 1. Away from zero if positive.
  bool beside_the_largest = false;  // Relative to the largest input, which may absorb the others.
};
// Half precision rounds every few samples of the first track, where a slope is about 1.
constexpr std::array tracks{Track{1, 0x1p-9},      Track{1, 0x1p-5},    Track{0.137, 0x1p-7},
                            Track{0.0137, 0x1p-7}, Track{2.71, 0x1p-5}, Track{1, 0x1p-5, true}};
constexpr std::size_t near_tracks = 2;
constexpr int few_inputs = 64;

class TrackProbe {
 public:
  TrackProbe(const Subject& subject, bool wide, Track track)
      : subject_(subject), wide_(wide), track_(track), paces_(subject.inputs()) {
    Random random(subject.random(rounding_purpose).bits() +
                  std::bit_cast<std::uint64_t>(track.scale + track.spacing));
    const int lead = random.below(subject.inputs());
    for (int j = 0; j < subject.inputs(); ++j) {
      const double x = track.scale * subject.point()[j];
      if (std::isfinite(x))
        paces_[j] = (x < 0 ? -1 : 1) * random.uniform(j == lead ? 0.7 : 0.1, 1) *
                    std::max(std::abs(x), track.beside_the_largest ? subject.largest_input() : 1);
    }
    values_ = values_at(sampled);
    if (!all_finite(values_.data) && all_finite(subject.value())) {
      track_.spacing *= -1;  // Back from the edge of the domain.
      values_ = values_at(sampled);
    }
  }

  bool moves() const {
    for (int i = 0; i < values_.cols; ++i) {
      if (std::abs(values_(samples - 1, i) - values_(0, i)) > 0) return true;
    }
    return false;
  }

  bool is_rough(double least) const { return !rough_outputs(least).empty(); }

  // The relative height of jumps that are at least so high, or 0.
  double find_jumps(double least) {
    least_ = least;
    const std::vector<int> rough = rough_outputs(least);
    // The roughest are often those beside a singularity, so a typical one is tried too.
    for (const std::size_t rank : std::set{std::size_t{0}, rough.size() / 2}) {
      if (const double height = rough.empty() ? 0 : jump_height(rough[rank]); height > 0)
        return height;
    }
    return 0;
  }

 private:
  // The outputs that may be quantised, the roughest first.
  std::vector<int> rough_outputs(double least) const {
    std::vector<std::pair<double, int>> ranked;
    for (int i = 0; i < values_.cols; ++i) {
      if (const double relative = roughness(i) / size(i); relative > least)
        ranked.emplace_back(-relative, i);
    }
    std::ranges::sort(ranked);
    std::vector<int> outputs;
    outputs.reserve(ranked.size());
    for (const auto& [relative, i] : ranked) outputs.push_back(i);
    return outputs;
  }

  // The height of an output's jumps relative to its size, or 0. A kink or a bend is rough too, and
  // a single jump is the function's own.
  double jump_height(int i) const {
    constexpr double half = samples / 2.0;
    constexpr double most_at_once = 32;  // The rounding of many inputs adds up.
    const double first = jump_within(i, 1, half);
    const double second = first > 0 ? jump_within(i, half, samples) : 0;
    if (second == 0) return 0;
    const double jump = std::max(first, second);
    // Tall steps are the function's own unless they are very close, or the noise of a zero.
    const bool close = std::abs(track_.spacing) < 0x1p-8 &&
                       jump > least_ * std::max(1.0, largest_magnitude(values_.data));
    if (jump > noise::largest_rounding_jump * size(i) && !close) return 0;
    if (!jumps_densely(i, std::min(first, second))) return 0;
    return std::clamp(roughness(i), jump / 2, most_at_once * jump) / size(i);
  }

  Matrix values_at(std::span<const double> places) const {
    Matrix points(static_cast<int>(places.size()), subject_.inputs());
    for (int k = 0; k < points.rows; ++k) {
      for (int j = 0; j < points.cols; ++j)
        points(k, j) = track_.scale * subject_.point()[j] + places[k] * track_.spacing * paces_[j];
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

  double way(int i) const {
    double sum = 0;
    for (int k = 1; k < samples; ++k) sum += std::abs(values_(k, i) - values_(k - 1, i));
    return sum;
  }

  // Rounded inputs move a value by its slope, which counts only if it is a trend and no sawtooth.
  double size(int i) const {
    const double rise = std::abs(values_(samples - 1, i) - values_(0, i));
    const double slope = 2 * rise > way(i) ? rise / (samples * std::abs(track_.spacing)) : 0;
    return std::abs(values_(0, i)) + slope;
  }

  // Rounding jumps wherever the value moves by a few units in the last place of half precision. A
  // function's own jumps, such as those of a router among experts, leave most such stretches
  // smooth.
  bool jumps_densely(int i, double jump) const {
    const auto move = [&](int k) {
      return std::max(3 * jump, noise::largest_rounding_jump * std::abs(values_(k, i)));
    };
    int smooth = 0;
    for (int k = 0; k < 4 && smooth < 2; ++k) {
      const int at = 2 * k;
      const double length = move(at) * (sampled[at + 1] - sampled[at]) /
                            std::abs(values_(at + 1, i) - values_(at, i));
      if (length < 2 && jump_within(i, sampled[at], sampled[at] + length) == 0) ++smooth;
    }
    return smooth < 2;
  }

  double jump_within(int i, double from, double to) const {
    const double trend = values_(samples - 1, i) < values_(0, i) ? -1 : 1;
    const double jump = jump_towards(trend, i, from, to);
    return jump > 0 ? jump : jump_towards(-trend, i, from, to);
  }

  // Zooms in on the part that rises most, or falls most. At a jump, that part keeps standing out
  // from its neighbours by the same amount. At a kink the amount shrinks, and at a pole it grows.
  double jump_towards(double sign, int i, double from, double to) const {
    // Jumps of one height could fall evenly to equal parts.
    constexpr std::array cuts{0.0, 0.2317, 0.5093, 0.7411, 1.0};
    constexpr int parts = cuts.size() - 1;
    // Over three zooms a kink keeps 1/64, and the rounding of many inputs 1/8.
    constexpr double least_kept = 1.0 / 16;
    std::array<double, 8> spreads{};
    const auto lately = [&](std::size_t zoom) {
      return std::max(spreads[zoom - 1], spreads[zoom]);
    };
    const Matrix ends = values_at(std::array{from, to});
    std::array<double, parts + 1> values{ends(0, i), 0, 0, 0, ends(1, i)};
    for (std::size_t zoom = 0; zoom < spreads.size(); ++zoom) {
      std::array places = cuts;
      for (double& place : places) place = from + place * (to - from);
      const Matrix inner = values_at(std::span(places).subspan(1, parts - 1));
      for (int k = 1; k < parts; ++k) values[k] = inner(k - 1, i);
      std::array<double, parts> excess{};
      for (int k = 0; k < parts; ++k) {
        const double share = (cuts[k + 1] - cuts[k]) * (values[parts] - values[0]);
        excess[k] = sign * (values[k + 1] - values[k] - share);
      }
      if (!all_finite(excess)) return 0;
      const auto [lowest, highest] = std::ranges::minmax_element(excess);
      spreads[zoom] = *highest - *lowest;
      if (zoom > 1 && lately(zoom) < least_ * size(i)) return 0;
      const auto part = highest - excess.data();
      from = places[part];
      to = places[part + 1];
      values = {values[part], 0, 0, 0, values[part + 1]};
    }
    return lately(7) > least_kept * lately(4) && least_kept * lately(7) < lately(4) ? lately(7) : 0;
  }

  const Subject& subject_;
  bool wide_;
  Track track_;
  double least_ = 0;  // The share of its size by which an output has to jump.
  std::vector<double> paces_;
  Matrix values_;
};

}  // namespace

DType rounding_inside(const Subject& subject, DType known, bool wide, bool far) {
  if (noise::is_half(known)) return known;
  const double least = known == DType::f64 ? noise::least_single_jump : noise::least_half_jump;
  const bool many = subject.inputs() > few_inputs;
  if (many) {
    // With many inputs, rounding shows even on a track that is too short to show a bend or a kink.
    const TrackProbe probe(subject, wide, {1, std::max(0x1p-7 / subject.inputs(), 0x1p-21)});
    if (probe.moves() && !probe.is_rough(least)) return known;
  }
  bool moved = false;
  bool smooth = true;
  // A function that saturates hides its jumps, so other scales follow until it moves. With many
  // inputs, some are never saturated.
  far = far && !many;
  for (std::size_t k = 0; k < tracks.size() && (far || !moved || (!smooth && k < near_tracks));
       ++k) {
    TrackProbe probe(subject, wide, tracks[k]);
    moved = moved || probe.moves();
    smooth = !probe.is_rough(least);
    double height = smooth ? 0 : probe.find_jumps(std::max(least, noise::least_half_jump / 64));
    // Over a long track any bend is as rough as the rounding of f32, and over a short one none is.
    if (height == 0 && !smooth && known == DType::f64) {
      Track shorter = tracks[k];
      shorter.spacing *= 0x1p-7;
      height = TrackProbe(subject, wide, shorter).find_jumps(least);
    }
    if (height > 0) return height > noise::least_half_jump ? DType::bf16 : DType::f32;
  }
  return known;
}

bool rounds_to_half(const Subject& subject) {
  Random random = subject.random(rounding_purpose);
  const Matrix direction = subject.random_directions(Mode::reverse, 1, random);
  const Answer plain = subject.derivative(Mode::reverse, direction);
  if (!usable(plain)) return false;
  return std::ranges::any_of(std::array{1.013, 1.37, 1.71}, [&](double factor) {
    Answer other = subject.derivative(Mode::reverse, times(direction, factor));
    for (std::size_t k = 0; usable(other) && k < plain.results.data.size(); ++k)
      other.results.data[k] = other.results.data[k] / factor - plain.results.data[k];
    return largest_magnitude(other.results.data) >
           noise::least_half_jump * largest_magnitude(plain.results.data);
  });
}

}  // namespace jacfuzz
