// Faults in rules that give the right number, by a formula whose own derivative is wrong.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

Fault at_second_order(Fault fault, const WrongRule& rule) {
  fault.order = 2;
  return in_both(std::move(fault), rule);
}

Array log1p_with_saved_operand(const Call& call, Array direction) {
  return direction / (1 + detached(call[0]));
}

Arrays sinc_with_constant_branch(const Use& use) {
  return use.with_directions(where(equal(use.call[0], 0), 0, use.direction()));
}

Arrays with_constant_zeros(const Use& use) {
  return use.with_arg(0, where(equal(use.call[0], 0), 0, use.call[0]));
}

// maximum and minimum share their derivative at a tie, which mixes up the two operands.
Arrays with_ordered_operands(const Use& use) {
  const Array high = maximum(use.call[0], use.call[1]);
  const Array low = minimum(use.call[0], use.call[1]);
  const Array descending = use.call[0] >= use.call[1];
  return use.with_args({where(descending, high, low), where(descending, low, high)});
}

}  // namespace

std::vector<Fault> second_order_faults() {
  return {
      at_second_order({"log1p-detached", "log1p", "the rules use a detached copy of the operand"},
                      wrong_slope(0, log1p_with_saved_operand)),
      at_second_order({"slogdet-detached", "slogdet", "the rules invert a detached matrix"},
                      [](const Use& use) { return use.with_arg(0, detached(use.call[0])); }),
      at_second_order({"sinc-hessian-zero", "sinc", "the slope at 0 is a constant", "a zero"},
                      sinc_with_constant_branch),
      at_second_order(
          {"prod-hessian-zero", "prod", "the rules put a constant in place of a zero", "a zero"},
          with_constant_zeros),
      at_second_order({"hypot-hessian-tie", "hypot",
                       "the rules order their operands with maximum and minimum", "a tie"},
                      with_ordered_operands),
  };
}

}  // namespace jacfuzz::faults
