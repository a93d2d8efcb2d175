// Faults at a point without a derivative, where an answer can still be provably wrong.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

Arrays max_to_every_winner(const Use& use) {
  const Array x = use.call[0];
  const Shape kept = reduced_shape(use.call);
  return where(equal(x, reshaped(use.call.result(), kept)), reshaped(use.direction(), kept), 0);
}

Arrays minimum_of_strict_winners(const Use& use) {
  return where(equal(use.call[0], use.call[1]), 0, use.sound()[0]);
}

Array abs_as_a_quotient(const Call& call, Array direction) {
  return direction * (call[0] / call.result());
}

}  // namespace

std::vector<Fault> kink_faults() {
  constexpr Verdict at_kink = Verdict::wrong_at_kink;
  return {
      in_reverse({"max-tie", "max", "the vjp gives each tied element the whole cotangent", "a tie",
                  at_kink},
                 max_to_every_winner),
      in_forward({"minimum-tie", "minimum", "the jvp has branches for a < b and for a > b", "a tie",
                  at_kink},
                 minimum_of_strict_winners),
      in_both({"abs-zero", "abs", "the slope is x / |x|", "a zero", at_kink},
              wrong_slope(0, abs_as_a_quotient)),
  };
}

}  // namespace jacfuzz::faults
