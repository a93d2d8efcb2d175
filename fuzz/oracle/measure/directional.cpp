#include "oracle/measure/directional.h"

#include <numeric>

#include "oracle/decide/tolerances.h"

namespace jacfuzz {
namespace {

using Result = Directional::Result;

constexpr int first_purpose = 100;
constexpr int few_slopes = 128;
constexpr double usual_step = 0x1p-19;
constexpr double long_step = 0x1p-11;
// In f64, a slope is clear if its radius is below this share of the steepest.
constexpr double clear_share = 1e-5;
// An argument is covered if an error of this share in its gradient would have shown.
constexpr double visible_error = 1e-2;

// The slopes of the outputs along the tangent, on one step.
struct Trial {
  std::vector<Estimate> slopes;  // Those that are not clear are not smooth.
  int clear = 0;
  int flat = 0;  // The clear slopes that are zero.
  double scale = 0;
};

class Probe {
 public:
  // `faint` says that these inputs move the outputs far less than others do.
  Probe(const Reference& reference, std::vector<Range> inputs, Range outputs, int attempt,
        bool faint = false)
      : reference_(reference), subject_(reference.subject()), outputs_(outputs.size()) {
    std::iota(outputs_.begin(), outputs_.end(), outputs.first);
    found_.inputs = std::move(inputs);
    draw_directions(attempt);
    // Inputs that are all large or all small need not be the scale on which the function varies.
    const double step = std::ldexp(usual_step, largest_ > 0 ? std::ilogb(largest_) : 0);
    const bool off_scale = std::abs(std::log2(step / usual_step)) > 6;
    steps_ = {step, off_scale ? usual_step : step / 64, step * 16, step * long_step / usual_step};
    if (faint) steps_ = {std::max(steps_.back(), long_step / 8), steps_[2], steps_[0]};
    if (reference.coarse()) steps_ = {0};
  }

  Directional run(bool widens_rules = true) {
    widens_rules_ = widens_rules;
    // Among very many outputs a few are always unclear, so a trial that is nearly clear ends the
    // search.
    const int count = static_cast<int>(outputs_.size());
    trials_.reserve(steps_.size());  // `best_` points into it.
    while (try_another_step() && trials_.back().clear < count - count / 1024) continue;
    best_ = &*std::ranges::max_element(trials_, {}, &Trial::clear);
    found_.mostly_clear = count - best_->clear <= noise::imprecise_share * (count - best_->flat);
    // Among many values some always lie near a kink, and sooner if they are rounded coarsely.
    const bool many =
        std::max(subject_.inputs(), subject_.outputs()) > (reference_.coarse() ? 24 : 1024);
    if (best_->clear < count && !(many && found_.mostly_clear)) found_.result = Result::rough;
    found_.steepest = best_->scale;
    found_.precision = reference_.precision();
    weigh_outputs();
    for (const Mode mode : both_modes) ask(mode);
    return found_;
  }

  // The arguments whose share of the sum was too small for an error in them to show.
  std::vector<Range> hidden_arguments() const {
    std::vector<Range> hidden = found_.inputs;
    std::erase_if(hidden, [&](Range tensor) {
      double squares = 0;
      for (int j = tensor.first; j < tensor.last && !gradient_.empty(); ++j)
        squares += std::pow(gradient_[j] * tangent_.data[j], 2);
      return visible_error * std::sqrt(squares) > window_;
    });
    return hidden;
  }

 private:
  void draw_directions(int attempt) {
    Random random = subject_.random(first_purpose + attempt);
    const Matrix tangent = subject_.random_directions(Mode::forward, 1, random);
    const Matrix cotangent = subject_.random_directions(Mode::reverse, 1, random);
    tangent_ = Matrix(1, tangent.cols);
    cotangent_ = Matrix(1, cotangent.cols);
    for (const int i : outputs_) cotangent_.data[i] = cotangent.data[i];
    for (const Range range : found_.inputs)
      largest_ = std::max(largest_, largest_magnitude(range.of(subject_.point())));
    for (const Range range : found_.inputs) {
      for (int j = range.first; j < range.last; ++j) {
        // A long step crosses few kinks and edges if each input moves in proportion to its size.
        const double x = std::abs(subject_.point()[j]);
        const bool scaled = reference_.coarse() && attempt % 2 == 0 && x > 0 && std::isfinite(x);
        const double pace = scaled ? std::max(x / largest_, 0x1p-6) : 1;
        tangent_.data[j] = round_to(subject_.input_dtype(j), pace * tangent.data[j]);
        slowest_pace_ = std::min(slowest_pace_, pace);
      }
    }
  }

  // Another step costs far less than judging a case that only this one made look suspect.
  bool try_another_step() {
    if (trials_.size() == steps_.size()) return false;
    const double step = steps_[trials_.size()];
    const std::optional<Estimates> found =
        step > 0 ? central_differences(subject_, tangent_, {{step}}, outputs_)
                 : reference_.measure(tangent_, outputs_, {});
    Trial& trial = trials_.emplace_back(Trial{
        found ? found->data : std::vector(outputs_.size(), Estimate{.kind = Smoothness::edge})});
    double sure = 0;
    for (const Estimate& estimate : trial.slopes) {
      if (estimate.smooth())
        sure = std::max(sure, std::abs(estimate.slope.value) - estimate.slope.radius);
    }
    // No step does better than the longest, whose slopes may be the noise of terms that cancel.
    const bool longest = step == std::ranges::max(steps_);
    const double clear =
        std::max((step > 0 ? clear_share : noise::sharp / 2) * sure,
                 longest || sure == 0 ? noise::negligible_slope(reference_.precision()) : 0);
    const double noise = longest && step > 0 ? noise::inherited(DType::f64) *
                                                   largest_magnitude(subject_.value()) / step
                                             : 0;
    for (Estimate& estimate : trial.slopes) {
      estimate.slope.radius += estimate.slope.value != 0 ? noise : 0;
      if (!(estimate.slope.radius <= clear)) estimate.kind = Smoothness::kink;
      if (!estimate.smooth()) continue;
      ++trial.clear;
      trial.flat += estimate.slope.value == 0 ? 1 : 0;
      trial.scale = std::max(trial.scale, std::abs(estimate.slope.value));
    }
    return true;
  }

  // The cotangent takes the signs of the slopes, so that their sum cannot cancel and hide a factor.
  // With no clear output left, the whole cotangent can still show a NaN.
  void weigh_outputs() {
    for (std::size_t k = 0; k < outputs_.size() && best_->clear > 0; ++k) {
      const Estimate& estimate = best_->slopes[k];
      double& weight = cotangent_.data[outputs_[k]];
      if (!estimate.smooth()) weight = 0;
      if (!estimate.slope.admits(0)) weight = std::copysign(weight, estimate.slope.value);
    }
  }

  const Matrix& direction(Mode mode) const { return mode == Mode::forward ? tangent_ : cotangent_; }
  std::vector<Range> parts(Mode mode) const {
    if (mode == Mode::reverse) return found_.inputs;
    return {{outputs_.front(), outputs_.back() + 1}};
  }

  void ask(Mode mode) {
    Answer answer = subject_.derivative(mode, direction(mode));
    if (answer.status != Status::ok && answer.status != Status::raised) {
      if (answer.status != Status::unsupported) found_.result = Result::disputed;
      found_.failures[static_cast<int>(mode)] = std::move(answer);
      return;
    }
    found_.passed[mode] =
        usable(answer) && !primal_differs(subject_, answer) && clears(mode, answer);
    if (found_.passed[mode]) return;
    found_.result = Result::disputed;
    found_.suspicion.modes[mode] = true;
    found_.suspicion.raised |= answer.status == Status::raised;
    const double steepest = std::max(largest_magnitude(answer.results.data), best_->scale);
    found_.suspicion.sizeable |= !usable(answer) || found_.suspicion.nonfinite ||
                                 steepest > noise::negligible_slope(DType::f64);
    if (subject_.exact() == nullptr &&
        gross_difference(subject_, mode, answer, subject_.derivative(mode, direction(mode))))
      found_.unsteady = mode;
  }

  bool clears(Mode mode, const Answer& native) {
    const auto is_finite = [&](Range part) { return all_finite(part.of(native.results.data)); };
    if (!std::ranges::all_of(parts(mode), is_finite)) {
      found_.suspicion.nonfinite = true;
      return false;
    }
    const DType precision = reference_.precision();
    if (noise::epsilon(subject_.dtype()) <= noise::epsilon(precision))
      return confirmed(mode, native, precision);
    if (agrees(*best_, mode, native, widens_rules_ ? precision : subject_.dtype())) return true;
    const Answer wide = subject_.derivative(mode, direction(mode), {.wide = true});
    if (!usable(wide)) return confirmed(mode, native, subject_.dtype());
    if (!confirmed(mode, wide, precision)) return false;
    const bool rounded = is_rounded_from(mode, native, wide);
    found_.suspicion.low_precision_only |= !rounded;
    return rounded;
  }

  // Element by element, each argument on its own scale. Where the usual rounding does not cover the
  // error, a direction that rounds differently measures the rule's noise.
  bool is_rounded_from(Mode mode, const Answer& native, const Answer& wide) const {
    constexpr double factor = 1.37;
    const Tolerance& stated = subject_.tolerance();
    const DType dtype = subject_.dtype();
    const double largest = std::max(largest_magnitude(wide.results.data), noise::cancelled);
    std::optional<Answer> again;
    return std::ranges::all_of(parts(mode), [&](Range part) {
      const double size = largest_magnitude(part.of(wide.results.data));
      // A gradient that cancels to zero keeps the rounding of the others.
      const double others = largest > noise::cancelled ? largest : 1;
      const double slack =
          (noise::inherited(dtype) * subject_.order() + stated.relative) * size +
          (size <= noise::cancelled * others ? noise::epsilon(dtype) * others : 0) +
          subject_.range().min_normal + stated.absolute;
      double excess = 0;
      for (int k = part.first; k < part.last; ++k) {
        const double truth = wide.results.data[k];
        excess = std::max(excess, std::abs(native.results.data[k] - truth) -
                                      noise::resolution(dtype) * std::abs(truth));
      }
      if (excess <= slack) return true;
      if (!(excess <= noise::slight * largest)) return false;
      if (!again) again = subject_.derivative(mode, times(direction(mode), factor));
      for (int k = part.first; k < part.last && usable(*again); ++k) {
        if (excess <=
            noise::margin * std::abs(again->results.data[k] / factor - native.results.data[k]))
          return true;
      }
      return false;
    });
  }

  bool confirmed(Mode mode, const Answer& answer, DType dtype) {
    // If two steps show the same slopes, a third would too.
    const auto settled = [&] {
      const auto same = [&](const Estimate& a, const Estimate& b) {
        return a.smooth() && b.smooth() && a.slope.distance(b.slope.value) < 2e-7 * best_->scale;
      };
      return trials_.size() > 1 &&
             std::ranges::equal(trials_.back().slopes, trials_.end()[-2].slopes, same);
    };
    for (std::size_t k = 0; k < trials_.size() || (!settled() && try_another_step()); ++k) {
      if (agrees(trials_[k], mode, answer, dtype)) return true;
    }
    return false;
  }

  // Independent errors add up in squares. A sum counts only if its double would have failed.
  bool agrees(const Trial& trial, Mode mode, const Answer& answer, DType dtype) {
    const Tolerance& stated = subject_.tolerance();
    const double negligible = noise::negligible_slope(dtype) * slowest_pace_;
    // A step that is short enough to stay on one plateau shows no slope.
    if (trial.scale < best_->scale / 2 && best_->scale > negligible) return false;
    const double floor =
        trial.scale > negligible ? 0 : std::min(noise::inherited(dtype), negligible);
    const double inherited =
        (noise::resolution(dtype) / 8 + noise::inherited(dtype) / 4) * trial.scale;
    const std::vector<double>& results = answer.results.data;
    // Of many noisy slopes some always miss their bounds, so there the sum has to be sharp.
    const bool many_and_noisy = reference_.coarse() && outputs_.size() > few_slopes;
    const bool by_the_sum = mode == Mode::reverse || many_and_noisy;
    double truncation = 0;  // Long steps flatten all slopes alike, which no sum averages out.
    double claimed = 0;
    double expected = 0;
    double squares = 0;
    double tolerated = 0;
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      if (!best_->slopes[k].smooth()) continue;
      if (!trial.slopes[k].smooth()) return false;
      const Interval& slope = trial.slopes[k].slope;
      const double weight = cotangent_.data[outputs_[k]];
      const double size = std::abs(slope.value);
      const double slack = noise::resolution(dtype) * size + inherited + slope.radius + floor;
      // An error bound far above the slopes would accept twice the true derivative.
      if (slope.radius > std::max(noise::sharp * trial.scale, negligible)) return false;
      const double allowed = stated.relative * (size + trial.scale) + stated.absolute;
      if (mode == Mode::forward) {
        const double got = results[outputs_[k]];
        if (!(slope.distance(got) <= (by_the_sum ? noise::margin : 1) * slack + allowed))
          return false;
        claimed += weight * got;
      }
      expected += weight * slope.value;
      squares = std::hypot(squares, weight * slack);
      tolerated += allowed;
      if (many_and_noisy && !slope.admits(0)) truncation += std::abs(weight) * slope.radius;
    }
    if (!by_the_sum || best_->clear == 0) return true;
    for (int j = 0; mode == Mode::reverse && j < tangent_.cols; ++j) {
      if (tangent_.data[j] != 0) claimed += tangent_.data[j] * results[j];
    }
    const double window =
        std::max(squares, truncation / 2) + noise::resolution(dtype) / 4 * std::abs(expected);
    if (mode == Mode::reverse && found_.inputs.size() > 1) {
      gradient_ = results;
      window_ = window;
    }
    const bool sharp = trial.scale <= negligible || window < noise::sharp * std::abs(expected);
    return sharp && std::abs(claimed - expected) <= window + tolerated;
  }

  const Reference& reference_;
  const Subject& subject_;
  std::vector<int> outputs_;
  Matrix tangent_;
  Matrix cotangent_;
  bool widens_rules_ = true;
  double largest_ = 0;  // The largest magnitude among the inputs that move.
  double slowest_pace_ = 1;
  std::vector<double> steps_;  // 0 stands for a sweep over many steps.
  std::vector<Trial> trials_;
  const Trial* best_ = nullptr;  // With the most clear slopes.
  Directional found_;
  std::vector<double> gradient_;
  double window_ = 0;  // The error that was tolerated in the sum along the tangent.
};

}  // namespace

Directional check_directions(const Reference& reference, int attempt, bool widens_rules) {
  std::vector<std::vector<Range>> groups;
  for (const Part& argument : reference.subject().arguments()) {
    // In so much noise the share of any argument would hide behind the others'.
    if (groups.empty() || reference.coarse()) groups.emplace_back();
    groups.back().push_back(argument.range);
  }
  std::optional<Directional> worst;
  for (std::size_t k = 0; k < groups.size(); ++k) {
    Probe probe(reference, groups[k], {0, reference.subject().outputs()}, attempt, k > 0);
    Directional next = probe.run(widens_rules);
    if (next.result == Result::disputed || !next.passed.any()) return next;
    const std::vector<Range> hidden =
        groups[k].size() > 1 ? probe.hidden_arguments() : std::vector<Range>();
    if (hidden.size() < groups[k].size()) {
      if (!hidden.empty()) groups.push_back(hidden);
    } else if (next.steepest > 0 || !next.passed.reverse) {
      const auto middle = hidden.begin() + std::ssize(hidden) / 2;
      groups.insert(groups.end(), {{hidden.begin(), middle}, {middle, hidden.end()}});
    }
    next.steepest = std::max(next.steepest, worst ? worst->steepest : 0);
    if (worst && worst->result != Result::passed && next.mostly_clear) {
      worst->steepest = next.steepest;
    } else {
      worst = std::move(next);
    }
  }
  return *std::move(worst);
}

Block localise(const Reference& reference, const Directional& failed, int attempt) {
  constexpr int few = 4;
  constexpr int leap = 512;
  std::vector<Range> inputs = failed.inputs;
  Range outputs{0, reference.subject().outputs()};
  const bool faint = inputs.size() < reference.subject().arguments().size();
  const auto fails = [&](std::vector<Range> moved) {
    return Probe(reference, std::move(moved), outputs, attempt, faint).run().result >=
           failed.result;
  };
  while (inputs.size() > 1) {
    const auto middle = inputs.begin() + std::ssize(inputs) / 2;
    inputs = fails({inputs.begin(), middle}) ? std::vector(inputs.begin(), middle)
                                             : std::vector(middle, inputs.end());
  }
  for (Range* range : {&outputs, inputs.data()}) {
    // Most faults spoil nearly every entry, so trying a small range first saves many halvings.
    while (range->size() > leap) {
      const Range whole = *range;
      range->last = whole.first + std::max(few, whole.size() / leap);
      if (fails(inputs)) continue;
      *range = whole;
      break;
    }
    while (range->size() > few) {
      const Range whole = *range;
      range->last = whole.first + whole.size() / 2;
      if (!fails(inputs)) *range = {range->last, whole.last};
    }
  }
  return block_of(reference.subject(), inputs[0], outputs);
}

}  // namespace jacfuzz
