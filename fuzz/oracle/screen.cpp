#include "oracle/screen.h"

#include <algorithm>

#include "oracle/combine.h"
#include "oracle/values.h"

namespace jacfuzz {
namespace {

using Result = Screening::Result;

constexpr int first_purpose = 100;
constexpr double unit_step = 0x1p-19;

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
    bool rough = !take_slopes(step);
    // Inputs that are all large or all small need not be the scale on which the function varies.
    if (rough && std::abs(std::log2(step / unit_step)) > 4) rough = !take_slopes(unit_step);

    Screening screening{.result = rough ? Result::rough : Result::passed,
                        .suspicion = {.order = subject_.order(),
                                      .extreme = subject_.largest_input() > 30 ||
                                                 subject_.smallest_input() < 1e-4}};
    // With no sound output left, the whole cotangent can still show a NaN.
    for (int i = 0; i < cotangent_.cols && std::ranges::count(sound_, 1) > 0; ++i) {
      if (sound_[i] == 0) cotangent_.data[i] = 0;
    }
    Judgement failures = nothing_checked();
    bool answered = false;
    for (const Mode mode : both_modes) {
      const Answer answer = subject_.derivative(mode, seed(mode));
      if (answer.status != Status::ok) combine(failures, failure_of(subject_, mode, answer));
      if (answer.status == Status::unsupported) continue;
      answered = true;
      if (usable(answer) && !primal_differs(subject_, answer) && clears(mode, answer)) continue;
      screening.result = Result::disputed;
      screening.suspicion.modes[mode] = true;
      screening.suspicion.nonfinite =
          screening.suspicion.nonfinite || !all_finite(answer.results.data);
    }
    if (!answered || failures.verdict == Verdict::crash || failures.verdict == Verdict::timeout) {
      screening.final = std::move(failures);
    }
    return screening;
  }

 private:
  const Matrix& seed(Mode mode) const { return mode == Mode::forward ? tangent_ : cotangent_; }

  // Returns whether all are sound. Those that are not lose their cotangent, and are left out.
  bool take_slopes(double step) {
    slopes_ = slopes_along(subject_, tangent_.data, step);
    sound_.assign(subject_.outputs(), 0);
    if (slopes_.empty()) return false;
    scale_ = 0;
    for (int i = outputs_.first; i < outputs_.last; ++i) {
      if (std::isfinite(slopes_[i].value)) scale_ = std::max(scale_, std::abs(slopes_[i].value));
    }
    bool all_sound = true;
    for (int i = outputs_.first; i < outputs_.last; ++i) {
      const Slope& slope = slopes_[i];
      const double bend =
          1e-3 * std::abs(slope.value) + 1e-4 * scale_ + slope.noise + std::min(8 * step, 1e-4);
      sound_[i] =
          static_cast<char>(slope.gap <= bend && slope.noise <= 1e-5 * (scale_ > 0 ? scale_ : 0.1));
      all_sound = all_sound && sound_[i] != 0;
    }
    return all_sound;
  }

  bool clears(Mode mode, const Answer& native) {
    if (!all_finite(seen(mode, native))) return false;
    if (agrees(mode, native, DType::f64)) return true;
    if (!subject_.narrow() || !agrees(mode, native, subject_.dtype())) return false;
    const Answer wide = subject_.derivative(mode, seed(mode), {.wide = true});
    return !usable(wide) || agrees(mode, wide, DType::f64);
  }

  std::span<const double> seen(Mode mode, const Answer& answer) const {
    const Range range = mode == Mode::forward ? outputs_ : inputs_;
    return answer.results.row(0).subspan(range.first, range.last - range.first);
  }

  bool agrees(Mode mode, const Answer& answer, DType dtype) const {
    const Tolerance& stated = subject_.source().tolerance;
    const double relative = relative_tolerance(dtype) * 2 + stated.relative;
    const double absolute = stated.absolute + (scale_ == 0 ? 16 * limits(dtype).epsilon : 0);
    const std::vector<double>& results = answer.results.data;
    double expected = 0;
    double squares = 0;
    bool any_sound = false;
    for (int i = outputs_.first; i < outputs_.last; ++i) {
      if (sound_[i] == 0) continue;
      any_sound = true;
      const Slope& slope = slopes_[i];
      const double slack = relative * (std::abs(slope.value) + scale_ / 16) + slope.noise +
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
  std::vector<Slope> slopes_;
  std::vector<char> sound_;
  double scale_ = 0;
};

}  // namespace

double screening_step(const Subject& subject) {
  const double largest = largest_magnitude(subject.point());
  return unit_step * (largest > 0 ? largest : 1);
}

std::vector<Slope> slopes_along(const Subject& subject, std::span<const double> direction,
                                double step) {
  Matrix points = repeated(subject.point(), 3);
  for (int j = 0; j < points.cols; ++j) {
    points(1, j) += step * direction[j];
    points(2, j) -= step * direction[j];
  }
  const Answer answer = subject.values_around(points, true);
  std::vector<Slope> slopes;
  if (answer.status != Status::ok) return slopes;
  const double epsilon = limits(DType::f64).epsilon;
  // The step itself is rounded into the inputs.
  const double blur = epsilon * largest_magnitude(subject.point()) / step;
  slopes.reserve(subject.outputs());
  for (int i = 0; i < subject.outputs(); ++i) {
    const double centre = answer.results(0, i);
    const double right = (answer.results(1, i) - centre) / step;
    const double left = (centre - answer.results(2, i)) / step;
    const double value = (right + left) / 2;
    const double noise = 4 * epsilon * std::abs(centre) / step + blur * std::abs(value);
    slopes.push_back({value, blur < 1e-6 ? noise : INFINITY, std::abs(right - left)});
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
