#include "search/variants.h"

#include <algorithm>

namespace jacfuzz {
namespace {

constexpr int usual_variants = 48;
constexpr int growth = 24;
constexpr int most_variants = 256;
// A variant uses up so many turns if it does not pass, since the next are likely to end the same
// way. So does each one after the variants have cost as much as the new shape did.
constexpr int cost_of_a_poor_variant = 4;
constexpr double most_extra_seconds = 4;

}  // namespace

void Variants::note(const Case& c, Verdict verdict, double seconds) {
  if (!original_ && verdict != Verdict::unsupported && !c.point().empty()) {
    original_ = c;
    original_->batched_directions = false;  // That is traced again whatever the shapes.
    // A fault of vmap seldom needs special values.
    const bool few = verdict == Verdict::out_of_domain || !c.vmap.empty();
    left_ = growing_ ? std::min(growth * ++shapes_, most_variants) : usual_variants;
    if (few) left_ = usual_variants / 4;
    seconds_left_ = std::clamp(seconds, 0.15, 1.0);
  } else {
    seconds_left_ -= seconds;
  }
  const bool sound = verdict == Verdict::ok || verdict == Verdict::kink;
  left_ -= sound && seconds_left_ > 0 ? 1 : cost_of_a_poor_variant;
  if (seconds_left_ < -most_extra_seconds) left_ = 0;
}

const Case* Variants::next() {
  if (left_ <= 0) original_.reset();
  return original_ ? &*original_ : nullptr;
}

}  // namespace jacfuzz
