// Faults in which an intermediate of a rule overflows or underflows, and the derivative does not.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

// The spoilt rule computes in the dtype of its operands. The value and the other rule keep their
// range.
Fault without_extended_range(Fault fault) {
  fault.verdict = Verdict::nonfinite_gradient;
  fault.plant = [plant = fault.plant](Op& op) {
    op.value = [sound = std::make_shared<const Op>(op)](const Call& call) {
      return apply(*sound, call.args, call.attrs);
    };
    op.extended = false;
    op.jvp = op.vjp = nullptr;
    plant(op);
  };
  return fault;
}

// In standard units, Phi(z) = (1 - u) Phi(a) + u Phi(b), so that phi(z) dz is the same mixture.
Arrays truncated_normal_by_densities(const Use& use) {
  const Array y = use.call.result();
  const auto tangent = [&](int k) { return or_zeros(use.directions[k], use.call[k]); };
  const auto standard = [&](Array x) { return (x - use.call[0]) / use.call[1]; };
  const auto density = [](Array z) { return exp(square(z) / -2); };
  const auto flow_at_bound = [&](int k) {
    const Array is_finite = abs(use.call[k]) < HUGE_VAL;
    const Array bound = standard(where(is_finite, use.call[k], use.call[0]));
    return where(is_finite, density(bound) * (tangent(k) - tangent(0) - bound * tangent(1)), 0);
  };
  const Array u = builtin("uniform", {zeros_like(y), literal(y, 1)}, use.call.attrs);
  const Array flow = (1 - u) * flow_at_bound(2) + u * flow_at_bound(3);
  return tangent(0) + standard(y) * tangent(1) + flow / density(standard(y));
}

Array softplus_by_ratio(const Call& call, Array direction) {
  return direction * (exp(call[0]) / (1 + exp(call[0])));
}

Arrays logsumexp_without_shift(const Use& use) {
  if (use.call[0].size() == 0) return use.sound();
  const Array weights = exp(use.call[0]);
  return builtin("sum", weights * use.direction(), use.call.attrs) /
         builtin("sum", weights, use.call.attrs);
}

}  // namespace

std::vector<Fault> overflow_faults() {
  return {
      without_extended_range(in_forward(
          {"truncated-normal-tail", "truncated_normal",
           "the jvp takes a ratio of densities that both underflow", "bounds far in a tail"},
          truncated_normal_by_densities)),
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
