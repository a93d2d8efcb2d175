#include "oracle/properties/agreement.h"

#include "oracle/combine.h"
#include "oracle/properties/answers.h"
#include "oracle/properties/value.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

// Without a reference nothing shows that the point is smooth, so a fault must also show beside it.
Judgement accuse(const Subject& subject, const Block& block, const Effort& effort,
                 const Judgement& charge) {
  bool stands = subject.finite_inputs() && !noise::strains_the_range(subject, subject.dtype());
  if (stands && !effort.beside) {
    const Subject neighbour =
        subject.moved(beside(subject.point(), subject.dtype(), subject.random(0)));
    stands = neighbour.status() == Status::ok && all_finite(neighbour.value());
    const Judgement there =
        stands ? judge_agreement(neighbour, block, effort.at_a_neighbour()) : Judgement{};
    stands = is_error(there.verdict) && (there.modes & charge.modes).any();
  }
  return stands ? charge
                : inconclusive("the modes disagree, and finite differences cannot judge the op");
}

Judgement against_both(const Subject& subject, Verdict verdict, const std::string& detail) {
  Judgement both = against(subject, Mode::reverse, verdict, detail);
  combine(both, against(subject, Mode::forward, verdict));
  return both;
}

Judgement compare_modes(const Subject& subject, const Block& block, const Effort& effort,
                        const Matrix& native_reverse, const Matrix& native_forward) {
  const auto differ = [&](const Matrix& a, const Matrix& b, DType dtype) {
    return values_differ(a.data, b.data, dtype, subject.largest_input() / subject.smallest_input());
  };
  if (!differ(native_reverse, native_forward, subject.dtype())) {
    return {
        .checked = {
            .passed = {.reverse = true, .forward = true},
            .has_slopes = largest_magnitude(native_reverse.data) > 0,
            .left_out = {{"finite differences",
                          "they cannot judge the op, so the modes were held against each other"}}}};
  }
  if (!subject.repeatable(repeats_before_convicting)) return not_repeatable();
  const Answer reverse = claim(subject, Mode::reverse, block, {.wide = true});
  const Answer forward = claim(subject, Mode::forward, block, {.wide = true});
  if (!usable(reverse) || !usable(forward) || !all_finite(forward.results.data) ||
      !differ(reverse.results, forward.results, DType::f32))
    return against_both(subject, Verdict::precision_loss, "the modes disagree");
  return accuse(
      subject, block, effort,
      against_both(subject, Verdict::wrong_gradient,
                   "the modes disagree, and finite differences cannot tell which is right"));
}

}  // namespace

Judgement judge_agreement(const Subject& subject, const Block& block, const Effort& effort) {
  if (block.inputs.empty() || block.outputs.empty())
    return {.verdict = Verdict::out_of_domain, .detail = "no input or no result is finite"};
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
              accuse(subject, block, effort, against(subject, mode, Verdict::nonfinite_gradient)));
    }
  }
  combine(
      total,
      finite == 2
          ? compare_modes(subject, block, effort, *answers[Mode::reverse], *answers[Mode::forward])
          : inconclusive("finite differences cannot judge the op, and there is no second mode"));
  for (Judgement& exception : answers.exceptions) combine(total, std::move(exception));
  return total;
}

}  // namespace jacfuzz
