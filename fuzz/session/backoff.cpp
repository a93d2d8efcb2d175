#include "session/backoff.h"

namespace jacfuzz {
namespace {

constexpr int always_settled = 10;

int kind(const Suspicion& suspicion) {
  int kind = suspicion.order;
  for (const bool trait : {suspicion.modes.reverse, suspicion.modes.forward, suspicion.modes.vmap,
                           suspicion.nonfinite}) {
    kind = 2 * kind + (trait ? 1 : 0);
  }
  return kind;
}

}  // namespace

bool Backoff::worth_settling(const Case& c, const Suspicion& suspicion) {
  for (const std::string& op : c.ops()) {
    const auto found = histories_.find({op, kind(suspicion)});
    if (found == histories_.end()) continue;
    History& history = found->second;
    if (history.skipped++ <= history.confirmed - always_settled) return false;
    history.skipped = 0;
  }
  return true;
}

void Backoff::confirmed(const std::string& op, const Suspicion& suspicion) {
  ++histories_[{op, kind(suspicion)}].confirmed;
}

}  // namespace jacfuzz
