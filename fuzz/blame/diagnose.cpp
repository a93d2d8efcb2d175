#include "blame/diagnose.h"

#include "case/edit.h"

namespace jacfuzz {
namespace {

double error_of(const Judgement& judgement) {
  return judgement.witness ? judgement.witness->error() : NAN;
}

}  // namespace

Judgement diagnose_whole(Target& target, const Case& c, const DiagnoseOptions& options) {
  if (!options.screens) return judge(target, c, options.effort);
  Judgement screened = screen(target, c, options.effort);
  if (!screened.suspicion || is_error(screened.verdict) ||
      (options.worth_judging && !options.worth_judging(*screened.suspicion)))
    return screened;
  return judge(target, c, options.effort);
}

Judgement diagnose(Target& target, const Case& c, const DiagnoseOptions& options) {
  Judgement whole = diagnose_whole(target, c, options);
  if (c.cut) return whole;  // A training step has no ops to blame.
  // The same rules with less rounding tell a wrong formula from one that rounding ruins.
  if (Target* precise = target.with_precise_rules();
      precise != nullptr &&
      (whole.verdict == Verdict::wrong_gradient || whole.verdict == Verdict::precision_loss)) {
    Judgement finer = diagnose_whole(*precise, c, options);
    if (finer.verdict == Verdict::wrong_gradient && whole.verdict == Verdict::precision_loss) {
      whole = std::move(finer);
    } else if (finer.verdict == Verdict::ok ||
               (finer.verdict == Verdict::precision_loss &&
                error_of(finer) < noise::slight * error_of(whole))) {
      whole.verdict = Verdict::precision_loss;
      whole.formula_is_right = true;
    }
  }
  if (!is_finding(whole.verdict)) return whole;
  // The compiler is to blame only if the eager function is right.
  if (c.compiled && !target.traits().compilers.empty()) {
    const Case eager = uncompiled(c);
    Judgement plain = diagnose(target, eager, options);
    if (plain.verdict == whole.verdict || is_error(plain.verdict)) {
      if (!plain.culprit) plain.culprit = eager;
      return plain;
    }
  }
  Judgement judgement = find_culprit(target, c, std::move(whole), options);
  if (!is_finding(judgement.verdict)) judgement.op.clear();
  return judgement;
}

}  // namespace jacfuzz
