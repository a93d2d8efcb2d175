#include "oracle/oracle.h"

#include <algorithm>

#include "case/edit.h"
#include "jacfuzz/big_float.h"
#include "oracle/blame/culprit.h"
#include "oracle/properties/batching.h"
#include "oracle/properties/higher_order.h"

namespace jacfuzz {

namespace {

// The same rules with less rounding tell a wrong formula from one that rounding ruins.
void ask_the_precise_rules(Target& precise, const Case& c, const JudgeOptions& options,
                           Judgement& judgement) {
  if (judgement.verdict != Verdict::wrong_gradient && judgement.verdict != Verdict::precision_loss)
    return;
  Judgement finer = judge_whole(precise, c, options);
  if (finer.verdict == Verdict::wrong_gradient && judgement.verdict == Verdict::precision_loss) {
    judgement = std::move(finer);
  } else if (finer.verdict == Verdict::ok) {
    judgement.verdict = Verdict::precision_loss;
    judgement.formula_is_right = true;
  }
}

}  // namespace

Judgement judge(Target& target, const Case& c, const JudgeOptions& options) {
  Judgement whole = judge_whole(target, c, options);
  if (Target* precise = target.with_precise_rules())
    ask_the_precise_rules(*precise, c, options, whole);
  if (!is_finding(whole.verdict)) return whole;
  // A fault is reported where it starts.
  if (c.compiled && !target.traits().compilers.empty()) {
    const Case eager = uncompiled(c);
    Judgement plain = judge(target, eager, options);
    if (plain.verdict == whole.verdict || is_error(plain.verdict)) {
      if (!plain.culprit) plain.culprit = eager;
      return plain;
    }
  }
  Judgement judgement = find_culprit(target, c, std::move(whole), options);
  if (!is_finding(judgement.verdict)) judgement.op.clear();
  return judgement;
}

Judgement judge_whole(Target& target, const Case& c, const JudgeOptions& options) {
  try {
    const math::BigFloat::Budget budget(options.exact_seconds);
    if (!c.vmap.empty()) return judge_mapped(target, c, options);
    return judge_orders(target, *target.bind(c), c, options);
  } catch (const math::BigFloat::OverBudget&) {
    if (!options.thorough) return inconclusive("the exact reference would take too long");
  }
  return judge_whole(target, c, {.thorough = false, .exact_seconds = options.exact_seconds});
}

bool differences_can_judge(const Target& target, const Case& c) {
  if (target.traits().exact) return true;
  const std::vector<std::string> used = c.ops();
  return std::ranges::none_of(target.ops(), [&](const OpInfo& op) {
    return !op.differences && std::ranges::count(used, op.name) > 0;
  });
}

}  // namespace jacfuzz
