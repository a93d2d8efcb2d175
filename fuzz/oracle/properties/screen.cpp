#include "oracle/properties/screen.h"

#include <algorithm>

#include "oracle/combine.h"
#include "oracle/properties/value.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

using Result = Screening::Result;

constexpr int first_purpose = 100;
constexpr std::size_t most_glances = 4;
constexpr int few_slopes = 128;

Matrix seed_within(const Subject& subject, Mode mode, Range range, Random& random) {
  Matrix seed = subject.random_seeds(mode, 1, random);
  std::fill(seed.data.begin(), seed.data.begin() + range.first, 0);
  std::fill(seed.data.begin() + range.last, seed.data.end(), 0);
  return seed;
}

// A long step crosses few kinks and edges if each input moves in proportion to its size.
void scale_to_the_point(const Subject& subject, Range inputs, std::span<double> tangent) {
  constexpr double least_pace = 0x1p-6;
  const double largest = largest_magnitude(subject.point().subspan(inputs.first, inputs.size()));
  for (int j = inputs.first; j < inputs.last; ++j) {
    const double x = std::abs(subject.point()[j]);
    if (x > 0 && std::isfinite(x)) tangent[j] *= std::max(x / largest, least_pace);
    tangent[j] = round_to(subject.input_dtype(j), tangent[j]);
  }
}

class Screen {
 public:
  Screen(const Reference& reference, Range inputs, Range outputs, int attempt)
      : reference_(reference), subject_(reference.subject()), inputs_(inputs), outputs_(outputs) {
    Random random = subject_.random(first_purpose + attempt);
    tangent_ = seed_within(subject_, Mode::forward, inputs, random);
    cotangent_ = seed_within(subject_, Mode::reverse, outputs, random);
    if (reference.coarse() && attempt % 2 == 0) scale_to_the_point(subject_, inputs, tangent_.data);
    for (const double pace : tangent_.data)
      slowest_pace_ = pace != 0 ? std::min(slowest_pace_, std::abs(pace)) : slowest_pace_;
  }

  Screening run() {
    // Of very many outputs a few are always unclear. Later glances must not move the best.
    const int enough = outputs_.size() - outputs_.size() / 1024;
    glances_.reserve(most_glances);
    while (glance_again() && glances_.back().clear < enough) continue;
    const Glance& best = *std::ranges::max_element(glances_, {}, &Glance::clear);
    scale_ = best.scale;
    weigh_outputs(best);
    Screening screening{
        .result = best.clear >= enough ? Result::passed : Result::rough,
        .inputs = inputs_,
        .suspicion = {.order = subject_.order(),
                      .extreme = subject_.largest_input() > noise::largest_unsaturated ||
                                 subject_.smallest_input() < noise::smallest_unsaturated},
        .mostly_clear =
            outputs_.size() - best.clear <= noise::blurred_share * (outputs_.size() - best.flat),
        .moved = best.scale > 0,
        .judgement = nothing_checked()};
    for (const Mode mode : both_modes) hear(mode, screening);
    screening.judgement.checked.precision = reference_.precision();
    screening.judgement.checked.has_slopes =
        best.scale > noise::negligible_slope(reference_.precision());
    const Verdict verdict = screening.judgement.verdict;
    screening.final = verdict == Verdict::unsupported || is_fatal(verdict);
    return screening;
  }

 private:
  // What one step shows.
  struct Glance {
    std::vector<Slope> slopes;
    int clear = 0;
    int flat = 0;  // Of the clear ones.
    double scale = 0;
  };

  const Matrix& seed(Mode mode) const { return mode == Mode::forward ? tangent_ : cotangent_; }

  // Another step costs far less than settling a case that only this one made look suspect.
  bool glance_again() {
    if (glances_.size() == most_glances) return false;
    Glance glance{reference_.glance(tangent_.data, outputs_, static_cast<int>(glances_.size()))};
    if (glance.slopes.empty()) return false;
    for (int i = outputs_.first; i < outputs_.last; ++i) {
      if (glance.slopes[i].vague) continue;
      ++glance.clear;
      glance.flat += glance.slopes[i].best.value == 0 ? 1 : 0;
      glance.scale = std::max(glance.scale, std::abs(glance.slopes[i].best.value));
    }
    glances_.push_back(std::move(glance));
    return true;
  }

  // The cotangent takes the signs of the slopes, so that their sum cannot cancel and hide a factor.
  // With no clear output left, the whole cotangent can still show a NaN.
  void weigh_outputs(const Glance& best) {
    judged_.assign(subject_.outputs(), 0);
    for (int i = outputs_.first; i < outputs_.last && best.clear > 0; ++i) {
      const Reading& slope = best.slopes[i].best;
      double& weight = cotangent_.data[i];
      judged_[i] = static_cast<char>(!best.slopes[i].vague);
      if (judged_[i] == 0) weight = 0;
      if (std::abs(slope.value) > slope.bound) weight = std::copysign(weight, slope.value);
    }
  }

  void hear(Mode mode, Screening& screening) {
    const Answer answer = subject_.derivative(mode, seed(mode));
    if (answer.status != Status::ok && answer.status != Status::raised) {
      combine(screening.judgement, failure_of(subject_, mode, answer));
      if (answer.status == Status::unsupported) return;
    } else {
      combine(screening.judgement, {});
    }
    Suspicion& suspicion = screening.suspicion;
    suspicion.raised = suspicion.raised || answer.status == Status::raised;
    if (usable(answer) && !primal_differs(subject_, answer) && clears(mode, answer, suspicion)) {
      screening.judgement.checked.passed[mode] = true;
      return;
    }
    screening.result = Result::disputed;
    suspicion.modes[mode] = true;
  }

  bool clears(Mode mode, const Answer& native, Suspicion& suspicion) {
    if (!all_finite(seen(mode, native))) {
      suspicion.nonfinite = true;
      return false;
    }
    const DType precision = reference_.precision();
    if (noise::epsilon(subject_.dtype()) <= noise::epsilon(precision))
      return confirmed(mode, native, precision);
    const auto as_good = [&](const Glance& glance) {
      return agrees(glance, mode, native, precision);
    };
    if (std::ranges::any_of(glances_, as_good)) return true;
    const Answer wide = subject_.derivative(mode, seed(mode), {.wide = true});
    if (!usable(wide)) return confirmed(mode, native, subject_.dtype());
    if (!confirmed(mode, wide, precision)) return false;
    suspicion.narrow_only = !is_rounded_from(mode, native, wide);
    return !suspicion.narrow_only;
  }

  // Element by element, each tensor on its own scale.
  bool is_rounded_from(Mode mode, const Answer& native, const Answer& wide) const {
    const Tolerance& stated = subject_.source().tolerance;
    const DType dtype = subject_.dtype();
    const Range all = mode == Mode::forward ? outputs_ : inputs_;
    const double largest = largest_magnitude(seen(mode, wide));
    const double floor =
        subject_.range().min_normal + stated.absolute +
        (largest < noise::cancelled ? noise::epsilon(dtype) : noise::epsilon(dtype) * largest);
    for (Range part : mode == Mode::forward ? std::vector{outputs_} : subject_.tensors()) {
      part = {std::max(part.first, all.first), std::min(part.last, all.last)};
      if (part.size() <= 0) continue;
      const auto truth = wide.results.row(0).subspan(part.first, part.size());
      const double slack = (noise::inherited(dtype) * subject_.order() + stated.relative) *
                               largest_magnitude(truth) +
                           floor;
      for (int k = 0; k < part.size(); ++k) {
        const double error = std::abs(native.results(0, part.first + k) - truth[k]);
        if (!(error <= slack + noise::resolution(dtype) * std::abs(truth[k]))) return false;
      }
    }
    return true;
  }

  // Two steps show the same slopes, so a third would too.
  bool steady() const {
    if (glances_.size() < 2) return false;
    const Glance& a = glances_.back();
    const Glance& b = glances_[glances_.size() - 2];
    const auto same = [&](const Slope& x, const Slope& y) {
      return x.vague == y.vague &&
             (x.vague || x.best.distance(y.best.value) <= noise::same_slope * a.scale);
    };
    return a.scale > 0 && std::ranges::equal(a.slopes, b.slopes, same);
  }

  bool confirmed(Mode mode, const Answer& answer, DType dtype) {
    for (std::size_t k = 0; k < glances_.size() || (!steady() && glance_again()); ++k) {
      if (agrees(glances_[k], mode, answer, dtype)) return true;
    }
    return false;
  }

  std::span<const double> seen(Mode mode, const Answer& answer) const {
    const Range range = mode == Mode::forward ? outputs_ : inputs_;
    return answer.results.row(0).subspan(range.first, range.size());
  }

  // Independent errors add up in squares. A sum counts only if its double would have failed.
  bool agrees(const Glance& glance, Mode mode, const Answer& answer, DType dtype) const {
    // A step that is short enough to stay on one stair shows no slope.
    if (glance.scale < scale_ / 2) return false;
    const Tolerance& stated = subject_.source().tolerance;
    const double negligible = noise::negligible_slope(dtype) * slowest_pace_;
    const double floor =
        glance.scale > negligible ? 0 : std::min(noise::inherited(dtype), negligible);
    const double inherited =
        (noise::resolution(dtype) / 8 + noise::inherited(dtype) / 4) * glance.scale;
    const std::vector<double>& results = answer.results.data;
    // Of many noisy slopes some always miss their bounds, so there the sum has to be sharp.
    const bool many_and_noisy = reference_.coarse() && outputs_.size() > few_slopes;
    const bool by_the_sum = mode == Mode::reverse || many_and_noisy;
    double truncation = 0;  // Long steps flatten all slopes alike, which no sum averages out.
    double claimed = 0;
    double expected = 0;
    double squares = 0;
    double tolerated = 0;
    for (int i = outputs_.first; i < outputs_.last; ++i) {
      if (judged_[i] == 0) continue;
      if (glance.slopes[i].vague) return false;
      const Reading& slope = glance.slopes[i].best;
      const double size = std::abs(slope.value);
      const double slack = noise::resolution(dtype) * size + inherited + slope.bound + floor;
      // A blur far above the slopes would accept their double.
      if (slope.bound > std::max(noise::sharp * glance.scale, negligible)) return false;
      const double allowed = stated.relative * (size + glance.scale) + stated.absolute;
      if (mode == Mode::forward &&
          !(slope.distance(results[i]) <= (by_the_sum ? noise::margin : 1) * slack + allowed))
        return false;
      if (mode == Mode::forward) claimed += cotangent_.data[i] * results[i];
      expected += cotangent_.data[i] * slope.value;
      squares = std::hypot(squares, cotangent_.data[i] * slack);
      tolerated += allowed;
      if (many_and_noisy && size > slope.bound)
        truncation += std::abs(cotangent_.data[i]) * slope.bound;
    }
    if (!by_the_sum || std::ranges::count(judged_, 1) == 0) return true;
    for (int j = inputs_.first; mode == Mode::reverse && j < inputs_.last; ++j) {
      if (tangent_.data[j] != 0) claimed += tangent_.data[j] * results[j];
    }
    const double window =
        std::max(squares, truncation / 2) + noise::resolution(dtype) / 4 * std::abs(expected);
    const bool sharp = glance.scale <= negligible || window < noise::sharp * std::abs(expected);
    return sharp && std::abs(claimed - expected) <= window + tolerated;
  }

  const Reference& reference_;
  const Subject& subject_;
  Range inputs_;
  Range outputs_;
  Matrix tangent_;
  Matrix cotangent_;
  double slowest_pace_ = 1;
  double scale_ = 0;  // Of the clearest glance.
  std::vector<Glance> glances_;
  std::vector<char> judged_;  // For each output.
};

}  // namespace

Screening screen(const Reference& reference, Range inputs, Range outputs, int attempt) {
  return Screen(reference, inputs, outputs, attempt).run();
}

Screening screen(const Reference& reference, int attempt) {
  const Subject& subject = reference.subject();
  const Range outputs{0, subject.outputs()};
  if (!reference.coarse()) return screen(reference, {0, subject.inputs()}, outputs, attempt);
  // In so much noise the share of one tensor would hide behind the others'.
  std::optional<Screening> worst;
  for (const Range tensor : subject.tensors()) {
    Screening next = screen(reference, tensor, outputs, attempt);
    if (next.final || next.result == Result::disputed) return next;
    const bool moved = next.moved || (worst && worst->moved);
    if (!worst || worst->passed() || !next.mostly_clear) worst = std::move(next);
    worst->moved = moved;
  }
  return *std::move(worst);
}

Block localise(const Reference& reference, const Screening& failed, int attempt) {
  constexpr int few = 4;
  Range inputs = failed.inputs;
  Range outputs{0, reference.subject().outputs()};
  for (Range* range : {&outputs, &inputs}) {
    while (range->size() > few) {
      const Range whole = *range;
      range->last = whole.first + whole.size() / 2;
      if (screen(reference, inputs, outputs, attempt).result < failed.result)
        *range = {range->last, whole.last};
    }
  }
  return block_of(reference.subject(), inputs, outputs);
}

}  // namespace jacfuzz
