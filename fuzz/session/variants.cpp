#include "session/variants.h"

namespace jacfuzz {
namespace {

constexpr int most_variants = 32;
// What a variant that is not sound counts as, since its siblings are likely to end the same way.
constexpr int cost_of_a_setback = 4;

}  // namespace

void Variants::note(const Case& c, Verdict verdict) {
  // A mapped case is traced again whatever its shapes.
  if (!original_ && c.vmap.empty() && !c.batched_seeds && verdict != Verdict::unsupported) {
    original_ = c;
    left_ = verdict == Verdict::out_of_domain ? 3 * cost_of_a_setback : most_variants;
  }
  left_ -= verdict == Verdict::ok || verdict == Verdict::kink ? 1 : cost_of_a_setback;
}

const Case* Variants::next() {
  if (left_ <= 0) original_.reset();
  return original_ ? &*original_ : nullptr;
}

}  // namespace jacfuzz
