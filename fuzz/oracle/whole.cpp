#include "oracle/whole.h"

#include <algorithm>

#include "case/axes.h"
#include "jacfuzz/big_float.h"
#include "oracle/combine.h"
#include "oracle/derivative.h"
#include "oracle/parts.h"
#include "oracle/values.h"

namespace jacfuzz {
namespace {

constexpr int most_slices = 16;

// The subjects of the next order: each of these under each mode that works.
std::vector<Subject> derived(const std::vector<Subject>& subjects, Judgement& failures) {
  std::vector<Subject> next;
  for (const Subject& subject : subjects) {
    for (const Mode mode : both_modes) {
      Subject inner = subject.derived(mode);
      if (inner.status() == Status::ok) {
        next.push_back(std::move(inner));
      } else if (inner.status() != Status::unsupported) {
        combine(failures, inconclusive("a lower derivative fails for a random seed"));
      }
    }
  }
  return next;
}

Judgement judge_orders(Target& target, Function& function, const Case& c,
                       const JudgeOptions& options) {
  const Values& values = function.values();
  if (values.status != Status::ok) {
    return {.verdict = verdict_of(values.status, Verdict::out_of_domain), .detail = values.message};
  }
  if (c.wrt.empty())
    return {.verdict = Verdict::unsupported, .detail = "no float input is differentiated"};
  if (std::ranges::none_of(values.tensors,
                           [](const Tensor& tensor) { return is_float(tensor.dtype); })) {
    return {.verdict = Verdict::unsupported, .detail = "no result is a float"};
  }
  const Effort effort{&options, target.slow(), differences_can_judge(target, c)};
  std::vector<Subject> subjects;
  subjects.emplace_back(function, c);
  std::optional<Judgement> warning;
  for (int order = 1;; ++order) {
    Judgement judgement = nothing_checked();
    if (order > 1) subjects = derived(subjects, judgement);
    for (const Subject& subject : subjects) combine(judgement, judge_derivative(subject, effort));
    judgement.order = order;
    if (is_error(judgement.verdict)) return judgement;
    // A warning must not hide an error of a higher order.
    const bool goes_on = judgement.verdict == Verdict::ok ||
                         (judgement.verdict == Verdict::precision_loss && options.thorough);
    if (judgement.verdict == Verdict::precision_loss && !warning) warning = judgement;
    if (!goes_on || order == c.order) return warning.value_or(std::move(judgement));
  }
}

class Mapped {
 public:
  Mapped(Target& target, const Case& c, const JudgeOptions& options)
      : target_(target), case_(c), options_(options) {
    for (int item = 0; item < std::min(batch_size(c), most_slices); ++item)
      slices_.push_back(slice_of(c, item));
    for (const Case& slice : slices_) loop_.push_back(target.bind(slice));
  }

  Judgement run() {
    Judgement mapped = judge_mapped();
    if (slices_.empty() || !(options_.thorough || is_finding(mapped.verdict))) return mapped;
    // A fault is reported where it starts.
    Judgement loop = nothing_checked();
    for (std::size_t item = 0; item < slices_.size(); ++item) {
      Judgement one = judge_orders(target_, *loop_[item], slices_[item], options_);
      if (is_error(one.verdict)) {
        one.culprit = slices_[item];
        return one;
      }
      combine(loop, std::move(one));
    }
    if (!is_error(mapped.verdict)) return mapped;
    const bool loop_is_sound = loop.verdict == Verdict::ok || loop.order > mapped.order;
    // Beside a kink only a wrong entry or a death has been shown to be more than the kink.
    const bool excusable =
        mapped.verdict != Verdict::wrong_gradient && mapped.verdict < Verdict::crash;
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
      const Values& plain = item->values();
      if (plain.status != Status::ok) {
        return {.verdict = verdict_of(plain.status, Verdict::out_of_domain),
                .detail = plain.message};
      }
    }
    if (values.status == Status::raised && !slices_.empty() && results_stack()) {
      return {.verdict = Verdict::exception, .detail = values.message};
    }
    for (int item = 0; values.status == Status::ok && item < std::ssize(slices_); ++item) {
      std::string difference = difference_in(*function, item);
      if (!difference.empty())
        return {.verdict = Verdict::wrong_value,
                .detail = "in item " + std::to_string(item) + ", " + difference};
    }
    return judge_orders(target_, *function, case_, options_);
  }

  // Results whose shapes follow the data cannot be mapped at all.
  bool results_stack() const {
    return std::ranges::all_of(loop_, [&](const auto& item) {
      return std::ranges::equal(item->values().tensors, loop_[0]->values().tensors, {},
                                &Tensor::shape, &Tensor::shape);
    });
  }

  // Empty if the mapped function gives this item as the loop does.
  std::string difference_in(Function& function, int item) const {
    const std::vector<Tensor>& stacks = function.values().tensors;
    const std::vector<Tensor>& plain = loop_[item]->values().tensors;
    if (stacks.size() != plain.size()) return describe_difference({}, {});
    const Subject slice(*loop_[item], slices_[item]);
    std::string suspect;
    for (std::size_t k = 0; k < plain.size(); ++k) {
      if (!(stacks[k].shape == Shape{batch_size(case_)} + plain[k].shape))
        return describe_difference({}, {});
      const Tensor mapped = item_along(stacks[k], 0, item);
      if (is_float(plain[k].dtype) &&
          values_differ(plain[k].data, mapped.data, slice.dtype(), slice.largest_input())) {
        suspect = describe_difference(plain[k].data, mapped.data);
      }
    }
    if (suspect.empty() || !slice.repeatable(repeats_before_convicting)) return {};

    const Subject whole(function, case_);
    const Answer wide_plain = slice.values_at(repeated(slice.point(), 1), true);
    const Answer wide_whole = whole.values_at(repeated(whole.point(), 1), true);
    if (!usable(wide_plain) || !usable(wide_whole)) return suspect;
    std::vector<double> wide_item;
    auto stack = wide_whole.results.data.begin();
    for (const Tensor& tensor : plain) {
      const auto size = is_float(tensor.dtype) ? std::ssize(tensor.data) : 0;
      wide_item.insert(wide_item.end(), stack + item * size, stack + (item + 1) * size);
      stack += size * batch_size(case_);
    }
    return values_differ(wide_plain.results.data, wide_item, DType::f32, slice.largest_input())
               ? suspect
               : "";
  }

  Target& target_;
  const Case& case_;
  const JudgeOptions& options_;
  std::vector<Case> slices_;
  std::vector<std::unique_ptr<Function>> loop_;
};

}  // namespace

bool differences_can_judge(const Target& target, const Case& c) {
  if (!target.slow()) return true;
  const std::vector<std::string> used = c.ops();
  return std::ranges::none_of(target.ops(), [&](const OpInfo& op) {
    return !op.differences && std::ranges::count(used, op.name) > 0;
  });
}

Judgement judge_whole(Target& target, const Case& c, const JudgeOptions& options) {
  try {
    const math::BigFloat::Budget budget(options.exact_seconds);
    if (!c.vmap.empty()) return Mapped(target, c, options).run();
    return judge_orders(target, *target.bind(c), c, options);
  } catch (const math::BigFloat::OverBudget&) {
    if (!options.thorough) return inconclusive("the exact reference would take too long");
  }
  return judge_whole(target, c, {.thorough = false, .exact_seconds = options.exact_seconds});
}

}  // namespace jacfuzz
