#include "search/backoff.h"

#include <algorithm>

namespace jacfuzz {
namespace {

constexpr int always_settled = 3;

int kind(const Suspicion& suspicion) {
  int kind = suspicion.order;
  for (const bool trait : {suspicion.modes.reverse, suspicion.modes.forward, suspicion.raised,
                           suspicion.nonfinite, suspicion.low_precision_only, suspicion.extreme}) {
    kind = 2 * kind + (trait ? 1 : 0);
  }
  return kind;
}

}  // namespace

bool Backoff::worth_judging(const Case& c, const Suspicion& suspicion) {
  for (const std::string& op : c.ops()) {
    const auto found = histories_.find({op, kind(suspicion)});
    if (found == histories_.end()) continue;
    History& history = found->second;
    // A known error needs no more proof, while the next of many false alarms may be real.
    const int after_errors = (1 << (2 * std::min(history.errors, 5))) - 1;
    const int after_false_alarms = std::min(3 * (history.false_alarms - always_settled), 60);
    if (history.skipped++ < std::max(after_errors, after_false_alarms)) return false;
    history.skipped = 0;
  }
  return true;
}

void Backoff::settled(const Case& c, const Suspicion& suspicion, const Judgement& judgement) {
  if (is_error(judgement.verdict)) {
    ++histories_[{judgement.op, kind(suspicion)}].errors;
    return;
  }
  // A mode that is off on ordinary input is always worth a look.
  if (suspicion.modes.any() && !suspicion.extreme && !suspicion.nonfinite &&
      !suspicion.low_precision_only)
    return;
  for (const std::string& op : c.ops()) ++histories_[{op, kind(suspicion)}].false_alarms;
}

}  // namespace jacfuzz
