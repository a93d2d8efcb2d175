// Faults in which an intermediate of a rule overflows or underflows, and the derivative does not.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

// The rule computes in the dtype of its operands.
Fault without_extended_range(Fault fault) {
  fault.verdict = Verdict::nonfinite_gradient;
  fault.plant = [plant = fault.plant](Op& op) {
    op.extended = false;
    plant(op);
  };
  return fault;
}

Array softplus_by_ratio(const Call& call, Array seed) {
  return seed * (exp(call[0]) / (1 + exp(call[0])));
}

Arrays logsumexp_without_shift(const Use& use) {
  if (use.call[0].size() == 0) return use.sound();
  const Array weights = exp(use.call[0]);
  return builtin("sum", weights * use.seed(), use.call.attrs) /
         builtin("sum", weights, use.call.attrs);
}

}  // namespace

std::vector<Fault> overflow_faults() {
  return {
      without_extended_range(in_reverse(
          {"softplus-overflow", "softplus", "the vjp is exp(x) / (1 + exp(x))", "a large operand"},
          wrong_slope(0, softplus_by_ratio))),
      without_extended_range(
          in_forward({"logsumexp-unshifted", "logsumexp",
                      "the jvp exponentiates without subtracting the maximum", "a large operand"},
                     logsumexp_without_shift)),
  };
}

}  // namespace jacfuzz::faults
