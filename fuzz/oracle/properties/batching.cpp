#include <algorithm>

#include "case/batch.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int most_slices = 16;
constexpr int batch_purpose = 11;

class Mapped {
 public:
  Mapped(Target& target, const Case& c, const JudgeOrders& judge_orders)
      : target_(target), case_(c), judge_orders_(judge_orders) {
    for (int item = 0; item < std::min(batch_size(c), most_slices); ++item)
      slices_.push_back(slice_of(c, item));
    for (const Case& slice : slices_) loop_.push_back(target.bind(slice));
  }

  Judgement run() {
    Judgement mapped = judge_mapped();
    mapped.checked.passed.vmap = mapped.checked.passed.any();
    if (mapped.verdict == Verdict::unsupported) mapped.checked.left_out["vmap"] = mapped.detail;
    if (slices_.empty() || !is_finding(mapped.verdict)) return mapped;
    // vmap is to blame only if a plain loop is right.
    Judgement loop = nothing_checked();
    for (std::size_t item = 0; item < slices_.size(); ++item) {
      Judgement one = judge_orders_(*loop_[item], slices_[item]);
      if (is_error(one.verdict)) {
        one.culprit = slices_[item];
        return one;
      }
      combine(loop, std::move(one));
    }
    if (loop.suspicion) return loop;
    if (!is_error(mapped.verdict)) return mapped;
    const bool loop_is_sound = loop.verdict == Verdict::ok || loop.order > mapped.order;
    // If the loop meets a kink, only a wrong entry, a crash or a hang under vmap still counts.
    const bool excusable = mapped.verdict != Verdict::wrong_gradient && !is_fatal(mapped.verdict);
    if (!loop_is_sound && excusable) return loop;
    mapped.modes = {.vmap = true};
    return mapped;
  }

 private:
  Judgement judge_mapped() {
    std::unique_ptr<Function> function;
    try {
      function = target_.bind(case_);
    } catch (const BadInput& error) {
      if (slices_.empty()) throw;
      return {.verdict = Verdict::exception, .detail = error.what()};
    }
    const Values& values = function->values();
    for (const auto& item : loop_) {
      if (item->values().status != Status::ok) return failure_of(item->values());
    }
    if (values.status == Status::raised && !slices_.empty() && results_stack())
      return {.verdict = Verdict::exception, .detail = values.message};
    for (int item = 0; values.status == Status::ok && item < std::ssize(slices_); ++item) {
      if (std::optional<Judgement> found = difference_in(*function, item)) return *std::move(found);
    }
    return judge_orders_(*function, case_);
  }

  // Results whose shapes follow the data cannot be mapped at all.
  bool results_stack() const {
    return std::ranges::all_of(loop_, [&](const auto& item) {
      return std::ranges::equal(item->values().tensors, loop_[0]->values().tensors, {},
                                &Tensor::shape, &Tensor::shape);
    });
  }

  // Empty if the mapped function gives this item as the loop does.
  std::optional<Judgement> difference_in(Function& function, int item) const {
    const std::vector<Tensor>& stacks = function.values().tensors;
    const std::vector<Tensor>& plain = loop_[item]->values().tensors;
    Judgement suspect{.verdict = Verdict::wrong_value};
    if (stacks.size() != plain.size()) {
      suspect.detail = "there are " + std::to_string(stacks.size()) + " results instead of " +
                       std::to_string(plain.size());
      return suspect;
    }
    const Subject slice(*loop_[item], slices_[item]);
    const Subject whole(function, case_);
    std::vector<int> positions;  // Of the item's outputs among those of the batch.
    for (int k = 0, first = 0; k < std::ssize(plain); first += function.values().outputs_of(k++)) {
      if (const Shape expected = Shape{batch_size(case_)} + plain[k].shape;
          !(stacks[k].shape == expected)) {
        suspect.detail = "result " + std::to_string(k) + " has the shape " +
                         to_string(stacks[k].shape) + " instead of " + to_string(expected);
        suspect.shapes = {stacks[k].shape, expected};
        return suspect;
      }
      const int size = loop_[item]->values().outputs_of(k);
      for (int i = 0; i < size; ++i) positions.push_back(first + item * size + i);
    }
    if (whole.outputs() != slice.outputs() * batch_size(case_)) return std::nullopt;
    const auto of_item = [&](std::span<const double> all) {
      std::vector<double> values;
      values.reserve(positions.size());
      for (const int position : positions) values.push_back(all[position]);
      return values;
    };
    const std::vector<double> mapped = of_item(whole.value());
    if (!slice.values_differ(slice.value(), mapped, slice.dtype()) || slice.is_random())
      return std::nullopt;
    suspect.witness = largest_difference(Mode::reverse, slice.value(), mapped);
    suspect.witness->output = positions[suspect.witness->output];
    const Answer wide_plain = slice.values_at(repeated(slice.point(), 1), true);
    const Answer wide_whole = whole.values_at(repeated(whole.point(), 1), true);
    if (usable(wide_plain) && usable(wide_whole) &&
        !slice.values_differ(wide_plain.results.data, of_item(wide_whole.results.data), DType::f32))
      return std::nullopt;
    return suspect;
  }

  Target& target_;
  const Case& case_;
  const JudgeOrders& judge_orders_;
  std::vector<Case> slices_;
  std::vector<std::unique_ptr<Function>> loop_;
};

Judgement judge_batch(const Subject& subject, Mode mode) {
  Random random = subject.random(batch_purpose);
  const Matrix directions = subject.random_directions(mode, random.between(2, 3), random);
  const Answer looped = subject.derivative(mode, directions);
  if (!usable(looped)) return {};
  const Answer batched = subject.derivative(mode, directions, {.batched = true});
  if (batched.status == Status::unsupported)
    return {.checked = {.left_out = {{"vmap over tangents and cotangents", batched.message}}}};
  Judgement judgement = failure_of(subject, mode, batched);
  if (usable(batched)) {
    const auto differ = [&](const Answer& a, const Answer& b, DType dtype, double terms) {
      return all_finite(a.results.data) &&
             values_differ(a.results.data, b.results.data, dtype, terms, subject.tolerance());
    };
    if (!differ(looped, batched, subject.dtype(), 0)) return {};
    const Answer wide_looped = subject.derivative(mode, directions, {.wide = true});
    const Answer wide_batched =
        subject.derivative(mode, directions, {.wide = true, .batched = true});
    const double terms = std::max(subject.largest_input(), 1 / subject.smallest_input());
    const double of_reordering = noise::of_reordering * std::pow(terms, subject.order());
    if (!usable(wide_looped) || !usable(wide_batched) ||
        std::pow(terms, 4 * subject.order()) > DBL_MAX ||
        !differ(wide_looped, wide_batched, DType::f32,
                of_reordering / noise::inherited(DType::f32)))
      return {};
    if (subject.is_random()) return not_repeatable();
    judgement.verdict = all_finite(wide_batched.results.data) ? Verdict::wrong_gradient
                                                              : Verdict::nonfinite_gradient;
    judgement.detail = std::string("vmap over several ") +
                       (mode == Mode::forward ? "tangents" : "cotangents") +
                       " gives other results than a loop over them";
    const Witness worst =
        largest_difference(mode, wide_looped.results.data, wide_batched.results.data);
    judgement.witness = witness_along_a_direction(mode, worst.output % wide_looped.results.cols,
                                                  worst.got, worst.expected);
  }
  judgement.modes = {.vmap = true};
  return judgement;
}

}  // namespace

Judgement judge_mapped(Target& target, const Case& c, const JudgeOrders& judge_orders) {
  return Mapped(target, c, judge_orders).run();
}

Judgement judge_batched_directions(const Subject& subject) {
  Judgement total = judge_batch(subject, Mode::reverse);
  combine(total, judge_batch(subject, Mode::forward));
  return total;
}

}  // namespace jacfuzz
