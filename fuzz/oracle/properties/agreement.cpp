#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

// Without a reference nothing shows that the point is smooth, so a fault must also show beside it.
// Nor does anything show an overflow, so the inputs must leave a few products room.
Judgement judge_if_it_recurs(const Subject& subject, const Judgement& finding) {
  const double benign = std::pow(subject.range().max, 0.25 / subject.order());
  bool stands = subject.is_finite() && subject.largest_input() <= benign &&
                subject.smallest_input() >= 1 / benign;
  if (stands && !subject.is_moved()) {
    const std::optional<Subject> neighbour = subject.neighbour(0);
    const Judgement there = neighbour ? judge_agreement(*neighbour) : Judgement{};
    stands = is_error(there.verdict) && (there.modes & finding.modes).any();
  }
  return stands ? finding
                : inconclusive("the modes disagree, and finite differences cannot judge the op");
}

Judgement against_both(const Subject& subject, Verdict verdict, const std::string& detail) {
  Judgement both = against(subject, Mode::reverse, verdict, detail);
  combine(both, against(subject, Mode::forward, verdict));
  return both;
}

Judgement compare_modes(const Subject& subject, const Block& block, const Matrix& native_reverse,
                        const Matrix& native_forward) {
  const auto differ = [&](const Matrix& a, const Matrix& b, DType dtype) {
    const double terms = 4 * std::pow(subject.largest_input() / subject.smallest_input(), 2);
    return values_differ(a.data, b.data, dtype, terms, subject.tolerance());
  };
  if (!differ(native_reverse, native_forward, subject.dtype())) {
    return {
        .checked = {
            .passed = {.reverse = true, .forward = true},
            .has_slopes = largest_magnitude(native_reverse.data) > 0,
            .left_out = {{"finite differences",
                          "they cannot judge the op, so the modes were held against each other"}}}};
  }
  if (subject.is_random()) return not_repeatable();
  const Answer reverse = claim(subject, Mode::reverse, block, {.wide = true});
  const Answer forward = claim(subject, Mode::forward, block, {.wide = true});
  if (!usable(reverse) || !usable(forward) || !all_finite(forward.results.data) ||
      !differ(reverse.results, forward.results, DType::f32))
    return against_both(subject, Verdict::precision_loss, "the modes disagree");
  return judge_if_it_recurs(
      subject,
      against_both(subject, Verdict::wrong_gradient,
                   "the modes disagree, and finite differences cannot tell which is right"));
}

}  // namespace

Judgement judge_agreement(const Subject& subject) {
  constexpr int side = 64;
  const Block block = block_of(subject, {0, std::min(subject.inputs(), side)},
                               {0, std::min(subject.outputs(), side)});
  if (block.inputs.empty() || block.outputs.empty())
    return out_of_domain("no input or no result is finite");
  Answers answers = ask_modes(subject, block);
  Judgement total = std::move(answers.failures);
  if (!answers.any()) return total;
  int finite = 0;
  for (const Mode mode : both_modes) {
    if (!answers[mode]) continue;
    if (all_finite(answers[mode]->data)) {
      ++finite;
    } else {
      combine(total,
              judge_if_it_recurs(subject, against(subject, mode, Verdict::nonfinite_gradient)));
    }
  }
  combine(
      total,
      finite == 2
          ? compare_modes(subject, block, *answers[Mode::reverse], *answers[Mode::forward])
          : inconclusive("finite differences cannot judge the op, and there is no second mode"));
  for (Judgement& exception : answers.exceptions) combine(total, std::move(exception));
  return total;
}

}  // namespace jacfuzz
