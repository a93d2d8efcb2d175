#include "session/variants.h"

namespace jacfuzz {
namespace {

constexpr int most_variants = 32;
// What a variant that is not sound counts as, since its siblings are likely to end the same way.
constexpr int cost_of_a_setback = 4;

}  // namespace

void Variants::note(const Case& c, Verdict verdict) {
  if (!original_ && verdict != Verdict::unsupported && !c.point().empty()) {
    original_ = c;
    original_->batched_seeds = false;  // That is traced again whatever the shapes.
    // A fault of vmap seldom needs special values.
    const bool few = verdict == Verdict::out_of_domain || !c.vmap.empty();
    left_ = few ? most_variants / 3 : most_variants;
  }
  left_ -= verdict == Verdict::ok || verdict == Verdict::kink ? 1 : cost_of_a_setback;
}

const Case* Variants::next() {
  if (left_ <= 0) original_.reset();
  return original_ ? &*original_ : nullptr;
}

}  // namespace jacfuzz
