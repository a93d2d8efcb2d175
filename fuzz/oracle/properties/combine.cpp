#include "oracle/properties/combine.h"

#include <algorithm>

namespace jacfuzz {
namespace {

// The lower rank wins. Anything that was checked wins over a mode that is not offered, and a NaN at
// the point wins over a wrong number beside it.
double rank(const Judgement& judgement) {
  if (judgement.verdict == Verdict::unsupported) return verdict_names.size();
  return static_cast<int>(judgement.verdict) + (judgement.by_a_neighbour ? 1.5 : 0);
}

void add(Checked& total, Checked& part) {
  total.passed = total.passed | part.passed;
  total.has_slopes = total.has_slopes || part.has_slopes;
  total.orders = std::max(total.orders, part.orders);
  total.precision = noise::coarser(part.precision, total.precision);
  total.left_out.merge(part.left_out);
}

// Such as "forward" or "forward over reverse".
std::string nesting_name(const Nesting& nesting) {
  std::string text;
  for (const Mode mode : nesting) text.append(text.empty() ? "" : " over ").append(name(mode));
  return text;
}

Verdict verdict_of(Status status, Verdict if_raised) {
  if (status == Status::unsupported) return Verdict::unsupported;
  if (status == Status::raised) return if_raised;
  return status == Status::crashed ? Verdict::crash : Verdict::timeout;
}

}  // namespace

void combine(Judgement& total, Judgement part) {
  if (rank(part) < rank(total)) std::swap(total, part);
  total.modes_differ = total.modes_differ || part.modes_differ;
  add(total.checked, part.checked);
  if (total.verdict == part.verdict) {
    if (total.detail.empty()) total.detail = std::move(part.detail);
    if (!total.witness) total.witness = std::move(part.witness);
    total.formula_is_right = total.formula_is_right && part.formula_is_right;
    total.right_in_f64 = total.right_in_f64 && part.right_in_f64;
  }
  if ((total.excuse.empty() || part.excuse == another_function) && !is_error(total.verdict))
    total.excuse = part.excuse;
  if (!total.suspicion) total.suspicion = part.suspicion;
  if (!is_finding(part.verdict) || is_error(part.verdict) != is_error(total.verdict)) return;
  total.by_a_neighbour =
      total.by_a_neighbour || (part.by_a_neighbour && part.verdict == total.verdict);
  total.flaky = total.flaky && part.flaky;
  total.intermittent = total.intermittent && part.intermittent;
  total.modes = total.modes | part.modes;
  for (Nesting& nesting : part.nestings) {
    if (std::ranges::count(total.nestings, nesting) == 0)
      total.nestings.push_back(std::move(nesting));
  }
  std::ranges::sort(total.nestings);
}

Judgement against(const Subject& subject, Mode mode, Verdict verdict, std::string detail) {
  Judgement judgement{.verdict = verdict, .detail = std::move(detail)};
  if (!is_finding(verdict)) return judgement;
  judgement.modes[mode] = true;
  if (subject.order() > 1) judgement.nestings = {subject.nesting(mode)};
  return judgement;
}

Judgement failure_of(const Values& values) {
  return {.verdict = verdict_of(values.status, Verdict::out_of_domain), .detail = values.message};
}

Judgement failure_of(const Subject& subject, Mode mode, const Answer& answer) {
  if (answer.status == Status::ok) {
    return against(subject, mode, Verdict::wrong_gradient,
                   answer.message.empty() ? "the derivative has the wrong shape" : answer.message);
  }
  Judgement judgement =
      against(subject, mode, verdict_of(answer.status, Verdict::exception), answer.message);
  if (answer.status == Status::unsupported)
    judgement.checked.left_out[nesting_name(subject.nesting(mode))] = answer.message;
  return judgement;
}

Judgement not_repeatable() {
  return {.verdict = Verdict::inconclusive,
          .detail = std::string(not_a_function),
          .excuse = "between_calls"};
}

}  // namespace jacfuzz
