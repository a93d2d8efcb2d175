#include "oracle/properties/against_reference.h"

#include <algorithm>

#include "case/edit.h"
#include "oracle/decide/pattern.h"
#include "oracle/measure/given.h"
#include "oracle/measure/rounding.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int direction_purpose_of_a_comparison = 61;
constexpr int first_purpose_of_a_bias = 70;
constexpr int draws_to_pass = 2;
constexpr int draws_to_accuse = 12;
// Where rounding takes a kernel across a kink, a dozen draws may all stay on one side.
constexpr int draws_to_confirm_an_error = 64;
constexpr int most_inputs_for_differences = 256;
// An entry is also wrong if it is off by this share of its allowance at each of so many points.
constexpr double share_for_a_bias = 0.25;
constexpr int points_for_a_bias = 8;

// The entry that is off by the most allowances.
struct Miss {
  int entry = -1;
  double ratio = 0;
  std::vector<double> allowed;
  bool overflowed = false;  // Some entry is off where that may be the cause.

  bool accuses() const { return ratio > 1; }
};

// One direction through the function and through the reference.
class Round {
 public:
  Round(const Subject& subject, Function& reference, Mode mode, DType precision, int number)
      : subject_(subject),
        plain_(subject.on(reference, subject.source())),
        mode_(mode),
        precision_(precision) {
    Random random = subject.random(direction_purpose_of_a_comparison + number);
    direction_ = subject.random_directions(mode, 1, random);
    // Sums that do not cancel show an accumulator that is not precise enough.
    if (std::ranges::min(subject.point()) >= 0)
      for (double& x : direction_.data) x = std::abs(x);
    got = subject.derivative(mode, direction_);
    if (!usable(got)) return;
    given = std::make_unique<GivenReference>(plain_, mode, direction_, precision);
    if (!usable(given->answer)) return;
    measure(draws_to_pass);
    if (value.accuses() || derivative.accuses()) measure(draws_to_accuse);
  }

  void measure(int draws) {
    given->draw(draws);
    if (subject_.order() == 1) value = miss_of(subject_.value(), given->value);
    derivative = miss_of(got.results.data, given->derivative);
  }

  // In each tensor, neither double nor zero would have passed, or nothing is to be seen.
  bool is_sharp() const {
    const Expected& expected = given->derivative;
    const DType dtype = subject_.dtype();
    const double negligible =
        std::max(noise::negligible_slope(dtype),
                 noise::resolution(dtype) * largest_magnitude(expected.truth));
    return std::ranges::all_of(expected.parts, [&](const Part& part) {
      bool all_negligible = true;
      for (int k = part.range.first; k < part.range.last; ++k) {
        const double size = std::abs(expected.truth[k]);
        if (derivative.allowed[k] < noise::sharp * size && std::isfinite(got.results.data[k]))
          return true;
        all_negligible = all_negligible && size + derivative.allowed[k] <= negligible;
      }
      return all_negligible;
    });
  }

  // In half precision a wrong formula can hide within the allowance. Unlike rounding, it errs to
  // the same side at every nearby point.
  bool has_a_bias() {
    if (!noise::is_half(precision_) || derivative.ratio <= share_for_a_bias) return false;
    const int entry = derivative.entry;
    const double first = got.results.data[entry] - given->derivative.truth[entry];
    double least = std::abs(first);
    // Where rounding can ruin the derivative, as by a comparison that flips, it may do so all
    // around.
    const double ruinous = noise::sharp * largest_magnitude(given->derivative.truth);
    const auto exceeds = [&] {
      return derivative.allowed[entry] < ruinous && least > allowed_bias(entry);
    };
    for (int k = 0; k < points_for_a_bias && exceeds(); ++k)
      least = std::min(least, std::copysign(1.0, first) * error_nearby(entry, k));
    if (exceeds()) measure(draws_to_accuse);
    derivative.entry = entry;
    return exceeds() && !value.accuses();
  }

  // The error of a bias is described against the smaller allowances that it exceeds.
  Judgement as_a_bias() {
    for (int k = 0; k < std::ssize(derivative.allowed); ++k)
      derivative.allowed[k] = allowed_bias(k);
    return as_an_error();
  }

  Judgement as_an_error() const {
    const bool of_value = value.accuses();
    const Miss& miss = of_value ? value : derivative;
    const Expected& expected = of_value ? given->value : given->derivative;
    const std::span<const double> claimed = of_value ? subject_.value() : got.results.data;
    const double number = claimed[miss.entry];
    Judgement judgement =
        against(subject_, mode_,
                std::isfinite(number) ? Verdict::wrong_gradient : Verdict::nonfinite_gradient);
    if (of_value) judgement = {.verdict = Verdict::wrong_value};
    judgement.witness = witness_along_a_direction(of_value ? Mode::forward : mode_, miss.entry,
                                                  number, expected.truth[miss.entry]);
    judgement.witness->mode = mode_;
    const Part& part = *std::ranges::find_if(
        expected.parts, [&](const Part& each) { return miss.entry < each.range.last; });
    judgement.wrong_part = (of_value ? "" : "d") + part.name;
    judgement.notes = describe_mistake(judgement.wrong_part, part.shape, part.range.of(claimed),
                                       part.range.of(expected.truth), part.range.of(miss.allowed));
    judgement.by_the_reference = true;
    return judgement;
  }

  Answer got;
  std::unique_ptr<GivenReference> given;
  Miss value;
  Miss derivative;

 private:
  // A tolerance that the user has stated stays whole.
  double allowed_bias(int entry) const {
    const Tolerance& stated = subject_.tolerance();
    const double asked =
        stated.absolute + stated.relative * std::abs(given->derivative.truth[entry]);
    return std::lerp(asked, derivative.allowed[entry], share_for_a_bias);
  }

  // At a point and a direction that round differently. 0 if it cannot be told.
  double error_nearby(int entry, int number) const {
    const int purpose = first_purpose_of_a_bias + 2 * number;
    const std::optional<Subject> neighbour = subject_.neighbour(purpose);
    if (!neighbour) return 0;
    Matrix direction =
        Matrix::of_row(beside(direction_.data, precision_, subject_.random(purpose + 1)));
    round_to(precision_, direction.data);
    const Answer claimed = neighbour->derivative(mode_, direction);
    const Subject plain = plain_.moved(neighbour->point());
    if (!usable(claimed) || plain.status() != Status::ok) return 0;
    const GivenReference expected(plain, mode_, std::move(direction), precision_);
    if (!usable(expected.answer)) return 0;
    const double error = claimed.results.data[entry] - expected.derivative.truth[entry];
    return std::isfinite(error) ? error : 0;
  }

  Miss miss_of(std::span<const double> claimed, const Expected& expected) const {
    Miss miss{.allowed = expected.allowances(subject_, precision_)};
    const bool excused = given->may_overflow() || !subject_.finite_inputs();
    for (int k = 0; k < std::ssize(claimed); ++k) {
      const bool finite = std::isfinite(claimed[k]);
      // What has overflowed inside can also come out as a finite number.
      if (excused && (!finite || std::abs(claimed[k] - expected.truth[k]) > miss.allowed[k])) {
        miss.allowed[k] = NAN;
        miss.overflowed = true;
      }
      if (!std::isfinite(miss.allowed[k])) continue;
      const double ratio =
          finite ? std::abs(claimed[k] - expected.truth[k]) / miss.allowed[k] : INFINITY;
      if (ratio <= miss.ratio) continue;
      miss.ratio = ratio;
      miss.entry = k;
    }
    return miss;
  }

  const Subject& subject_;
  Subject plain_;
  Mode mode_;
  DType precision_;
  Matrix direction_;
};

}  // namespace

ReferenceCheck::ReferenceCheck(Target& target, const Case& c)
    : widened_(widened(c)), function_(target.reference()->bind(widened_)) {}

std::optional<Judgement> ReferenceCheck::unlike_results(const Subject& subject) const {
  const Values& plain = function_->values();
  if (plain.status != Status::ok) return out_of_domain("the reference fails: " + plain.message);
  const auto shapes = [](const Values& values) {
    std::string text;
    for (const Tensor& tensor : values.tensors)
      text += (text.empty() ? "" : ", ") + to_string(tensor.shape);
    return text;
  };
  const std::string own = shapes(subject.results());
  if (own == shapes(plain)) return std::nullopt;
  return Judgement{.verdict = Verdict::wrong_value,
                   .detail = "the results have the shapes " + own + " instead of " + shapes(plain),
                   .by_the_reference = true};
}

std::optional<Judgement> ReferenceCheck::fault_of_the_reference(const Subject& subject) const {
  Subject plain(*function_, widened_);
  if (plain.inputs() > most_inputs_for_differences || !plain.is_ordinary()) return std::nullopt;
  while (plain.order() < subject.order() && plain.status() == Status::ok)
    plain = plain.derived(Mode::reverse);
  if (plain.status() != Status::ok || !plain.is_finite() ||
      !screen_jacobian(plain, RoundingSearch::on_suspicion).suspicion)
    return std::nullopt;
  Judgement own = judge_jacobian(plain);
  if (own.verdict != Verdict::wrong_gradient || own.flaky || !own.modes.reverse)
    return std::nullopt;
  own.modes = {.reverse = true};
  own.checked = {};
  own.reference_at_fault = true;
  return own;
}

Judgement ReferenceCheck::judge(const Subject& subject, bool doubted) {
  const auto judge_modes = [&](DType precision) {
    Judgement total = nothing_checked();
    for (const Mode mode : both_modes) {
      if (total.verdict != Verdict::wrong_value)
        combine(total, judge_mode(subject, mode, precision));
    }
    return total;
  };
  Judgement total = judge_modes(subject.dtype());
  // TF32 takes f32, and rounds as f16 does.
  const bool mismatch =
      total.verdict == Verdict::wrong_gradient || total.verdict == Verdict::wrong_value;
  if (mismatch && subject.dtype() == DType::f32 && rounds_to_half(subject))
    total = judge_modes(DType::f16);
  // The function may have been copied from the reference, with its mistake.
  if (total.verdict == Verdict::wrong_gradient ||
      (subject.order() == 1 && !is_error(total) && doubted)) {
    if (std::optional<Judgement> fault = fault_of_the_reference(subject)) return *std::move(fault);
  }
  return total;
}

Judgement ReferenceCheck::judge_mode(const Subject& subject, Mode mode, DType precision) {
  Round first(subject, *function_, mode, precision, 0);
  if (!usable(first.got)) return failure_of(subject, mode, first.got);
  if (const Answer& answer = first.given->answer; !usable(answer)) {
    Judgement left_out = nothing_checked();
    left_out.checked.left_out[std::string(name(mode))] =
        "the reference fails in it: " + answer.message;
    return left_out;
  }
  if (!first.value.accuses() && !first.derivative.accuses()) {
    if (!all_finite(subject.value())) return out_of_domain("a result is not finite");
    if (first.value.overflowed || first.derivative.overflowed)
      return out_of_domain("an intermediate is too large for the dtype");
    if (first.has_a_bias()) return first.as_a_bias();
    if (!first.is_sharp())
      return inconclusive("rounding could move the derivative as far as a fault would");
    Judgement passed;
    passed.checked.passed[mode] = true;
    passed.checked.has_slopes =
        largest_magnitude(first.given->derivative.truth) > noise::negligible_slope(subject.dtype());
    return passed;
  }

  // Unlucky rounding, and another choice at a kink, are gone with other values.
  if (const std::optional<Subject> neighbour =
          subject.neighbour(direction_purpose_of_a_comparison)) {
    const Round second(*neighbour, *function_, mode, precision, 1);
    if (first.value.accuses() ? second.value.accuses() : second.derivative.accuses()) {
      Judgement judgement = first.as_an_error();
      // Any single number is some factor times another.
      const std::vector<std::string> again = second.as_an_error().notes;
      std::erase_if(judgement.notes,
                    [&](const std::string& note) { return std::ranges::count(again, note) == 0; });
      return judgement;
    }
  }
  const bool small = subject.inputs() <= most_inputs_for_differences;
  if (small) first.measure(draws_to_confirm_an_error);
  const Miss& miss = first.value.accuses() ? first.value : first.derivative;
  if (!(small ? miss.ratio > noise::margin : std::isinf(miss.ratio)))
    return inconclusive("a mismatch with the reference did not recur beside the input");
  if (first.value.accuses() ? std::isinf(miss.ratio)
                            : first.given->is_continuous(miss.entry, miss.allowed[miss.entry]))
    return first.as_an_error();
  Judgement at_a_kink = small ? judge_jacobian(subject) : Judgement{};
  return at_a_kink.verdict == Verdict::wrong_at_kink ? at_a_kink
                                                     : Judgement{.verdict = Verdict::kink};
}

}  // namespace jacfuzz
