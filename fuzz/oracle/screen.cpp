#include "oracle/screen.h"

#include <algorithm>

#include "oracle/combine.h"
#include "oracle/values.h"

namespace jacfuzz {
namespace {

using Result = Screening::Result;

constexpr int first_purpose = 100;
constexpr double unit_step = 0x1p-19;
// A function that refuses f64 is read in f32, with steps and bounds this much coarser.
constexpr double coarseness_of_f32 = 0x1p9;

Matrix seed_within(const Subject& subject, Mode mode, Range range, Random& random) {
  Matrix seed = subject.random_seeds(mode, 1, random);
  std::fill(seed.data.begin(), seed.data.begin() + range.first, 0);
  std::fill(seed.data.begin() + range.last, seed.data.end(), 0);
  return seed;
}

class Screen {
 public:
  Screen(const Subject& subject, Range inputs, Range outputs, int attempt)
      : subject_(subject), inputs_(inputs), outputs_(outputs) {
    Random random = subject.random(first_purpose + attempt);
    tangent_ = seed_within(subject, Mode::forward, inputs, random);
    cotangent_ = seed_within(subject, Mode::reverse, outputs, random);
  }

  Screening run() {
    const double step = screening_step(subject_);
    // Inputs that are all large or all small need not be the scale on which the function varies.
    spare_steps_ = {step * 24, step / 48};
    if (std::abs(std::log2(step / unit_step)) > 6) spare_steps_.push_back(unit_step);
    readings_.push_back(read(step));
    if (readings_[0].slopes.empty() && subject_.dtype() == DType::f32) {
      wide_ = false;
      spare_steps_ = {step * coarseness_of_f32 * 4, step * coarseness_of_f32 / 4};
      readings_[0] = read(step * coarseness_of_f32);
    }
    while (!readings_.back().all_sound && read_again()) continue;
    const auto sound_count = [](const Slopes& slopes) {
      return std::ranges::count(slopes.sound, 1);
    };
    const Slopes& best = *std::ranges::max_element(readings_, {}, sound_count);
    judged_ = best.sound;
    // With no sound output left, the whole cotangent can still show a NaN.
    const bool any_sound = sound_count(best) > 0;
    for (int i = 0; i < cotangent_.cols && any_sound; ++i) {
      if (judged_[i] == 0) cotangent_.data[i] = 0;
    }

    Screening screening{.result = best.all_sound ? Result::passed : Result::rough};
    Suspicion& suspicion = screening.suspicion;
    suspicion = {.order = subject_.order(),
                 .extreme = subject_.largest_input() > 30 || subject_.smallest_input() < 1e-4};
    Judgement failures = nothing_checked();
    bool answered = false;
    for (const Mode mode : both_modes) {
      const Answer answer = subject_.derivative(mode, seed(mode));
      if (answer.status != Status::ok) combine(failures, failure_of(subject_, mode, answer));
      if (answer.status == Status::unsupported) continue;
      answered = true;
      suspicion.raised = suspicion.raised || answer.status == Status::raised;
      if (usable(answer) && !primal_differs(subject_, answer) && clears(mode, answer, suspicion))
        continue;
      screening.result = Result::disputed;
      suspicion.modes[mode] = true;
    }
    if (!answered || failures.verdict == Verdict::crash || failures.verdict == Verdict::timeout) {
      screening.final = std::move(failures);
    }
    return screening;
  }

 private:
  // What one step shows.
  struct Slopes {
    std::vector<Slope> slopes;
    std::vector<char> sound;  // Straight, finite and clear of noise.
    bool all_sound = false;
    double scale = 0;
  };

  const Matrix& seed(Mode mode) const { return mode == Mode::forward ? tangent_ : cotangent_; }

  Slopes read(double step) const {
    Slopes read{slopes_along(subject_, tangent_.data, step, wide_),
                std::vector<char>(subject_.outputs())};
    if (read.slopes.empty()) return read;
    for (int i = outputs_.first; i < outputs_.last; ++i) {
      const double size = std::abs(read.slopes[i].value);
      if (std::isfinite(size)) read.scale = std::max(read.scale, size);
    }
    read.all_sound = true;
    const double coarseness = wide_ ? 1 : coarseness_of_f32;
    for (int i = outputs_.first; i < outputs_.last; ++i) {
      const Slope& slope = read.slopes[i];
      const double bend = 1e-3 * std::abs(slope.value) + 1e-4 * read.scale + slope.noise +
                          std::min(8 * step, 1e-4 * coarseness);
      read.sound[i] =
          static_cast<char>(slope.gap <= bend &&
                            slope.noise <= 1e-5 * coarseness * (read.scale > 0 ? read.scale : 0.1));
      read.all_sound = read.all_sound && read.sound[i] != 0;
    }
    return read;
  }

  // Another step costs far less than settling a case that only this one made look suspect.
  bool read_again() {
    if (spare_steps_.empty()) return false;
    readings_.push_back(read(spare_steps_.back()));
    spare_steps_.pop_back();
    return true;
  }

  // Two steps show the same slopes, so a third would too.
  bool steady() const {
    if (readings_.size() < 2) return false;
    const Slopes& a = readings_.back();
    const Slopes& b = readings_[readings_.size() - 2];
    return a.all_sound && b.all_sound && a.scale > 0 &&
           std::ranges::equal(a.slopes, b.slopes, [&](const Slope& x, const Slope& y) {
             return std::abs(x.value - y.value) <= 1e-7 * a.scale;
           });
  }

  bool confirmed(Mode mode, const Answer& answer, DType dtype) {
    for (std::size_t k = 0; k < readings_.size() || (!steady() && read_again()); ++k) {
      if (agrees(readings_[k], mode, answer, dtype)) return true;
    }
    return false;
  }

  bool clears(Mode mode, const Answer& native, Suspicion& suspicion) {
    if (!all_finite(seen(mode, native))) {
      suspicion.nonfinite = true;
      return false;
    }
    if (!subject_.narrow()) return confirmed(mode, native, DType::f64);
    if (!wide_) return confirmed(mode, native, DType::f32);
    const auto as_good_as_f64 = [&](const Slopes& slopes) {
      return agrees(slopes, mode, native, DType::f64);
    };
    if (std::ranges::any_of(readings_, as_good_as_f64)) return true;
    const Answer wide = subject_.derivative(mode, seed(mode), {.wide = true});
    if (usable(wide) && !confirmed(mode, wide, DType::f64)) return false;
    if (confirmed(mode, native, subject_.dtype())) return true;
    suspicion.narrow_only = usable(wide);
    return false;
  }

  std::span<const double> seen(Mode mode, const Answer& answer) const {
    const Range range = mode == Mode::forward ? outputs_ : inputs_;
    return answer.results.row(0).subspan(range.first, range.last - range.first);
  }

  bool agrees(const Slopes& read, Mode mode, const Answer& answer, DType dtype) const {
    const Tolerance& stated = subject_.source().tolerance;
    const double relative = relative_tolerance(dtype) * 2 + stated.relative;
    const double absolute = stated.absolute + (read.scale == 0 ? 16 * limits(dtype).epsilon : 0);
    const std::vector<double>& results = answer.results.data;
    double expected = 0;
    double squares = 0;
    bool any_sound = false;
    for (int i = outputs_.first; i < outputs_.last; ++i) {
      if (judged_[i] == 0) continue;
      if (read.sound[i] == 0) return false;
      any_sound = true;
      const Slope& slope = read.slopes[i];
      const double slack = relative * (std::abs(slope.value) + read.scale / 16) + slope.noise +
                           1e-3 * slope.gap + absolute;
      if (mode == Mode::forward && !(std::abs(results[i] - slope.value) <= slack)) return false;
      expected += cotangent_.data[i] * slope.value;
      squares = std::hypot(squares, slack);
    }
    if (mode == Mode::forward || !any_sound) return true;
    double claimed = 0;
    for (int j = inputs_.first; j < inputs_.last; ++j) {
      if (tangent_.data[j] != 0) claimed += tangent_.data[j] * results[j];
    }
    return std::abs(claimed - expected) <= 2 * squares;
  }

  const Subject& subject_;
  Range inputs_;
  Range outputs_;
  Matrix tangent_;
  Matrix cotangent_;
  bool wide_ = true;
  std::vector<double> spare_steps_;
  std::vector<Slopes> readings_;
  std::vector<char> judged_;  // For each output.
};

}  // namespace

double screening_step(const Subject& subject) {
  const double largest = largest_magnitude(subject.point());
  return unit_step * (largest > 0 ? largest : 1);
}

std::vector<Slope> slopes_along(const Subject& subject, std::span<const double> direction,
                                double step, bool wide) {
  Matrix points = repeated(subject.point(), 3);
  for (int j = 0; j < points.cols; ++j) {
    points(1, j) += step * direction[j];
    points(2, j) -= step * direction[j];
  }
  const Answer answer = subject.values_around(points, wide);
  std::vector<Slope> slopes;
  if (answer.status != Status::ok) return slopes;
  const double epsilon = limits(wide ? DType::f64 : subject.dtype()).epsilon;
  // The step itself is rounded into the inputs.
  const double blur = epsilon * largest_magnitude(subject.point()) / step;
  slopes.reserve(subject.outputs());
  for (int i = 0; i < subject.outputs(); ++i) {
    const double centre = answer.results(0, i);
    const double right = (answer.results(1, i) - centre) / step;
    const double left = (centre - answer.results(2, i)) / step;
    const double value = (right + left) / 2;
    const double noise = 4 * epsilon * std::abs(centre) / step + blur * std::abs(value);
    slopes.push_back(
        {value, blur < (wide ? 1e-6 : 1e-3) ? noise : INFINITY, std::abs(right - left)});
  }
  return slopes;
}

Screening screen(const Subject& subject, Range inputs, Range outputs, int attempt) {
  return Screen(subject, inputs, outputs, attempt).run();
}

Block localise(const Subject& subject, const Screening& failed, int attempt) {
  constexpr int few = 4;
  Range inputs{0, subject.inputs()};
  Range outputs{0, subject.outputs()};
  for (Range* range : {&outputs, &inputs}) {
    while (range->last - range->first > few) {
      const Range whole = *range;
      range->last = whole.first + (whole.last - whole.first) / 2;
      if (screen(subject, inputs, outputs, attempt).result < failed.result)
        *range = {range->last, whole.last};
    }
  }
  return block_of(subject, inputs, outputs);
}

}  // namespace jacfuzz
