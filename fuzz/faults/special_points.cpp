// Faults at a zero, a tie or an empty group, where the function itself is smooth.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

Arrays segment_max_over_winners(const Use& use) {
  const Array ids = use.call[1];
  const int segments = use.call.result().shape()[0];
  const Array wins = equal(use.call[0], take(use.call.result(), ids, 0));
  return segment_sum(where(wins, use.direction(), 0), ids, segments) /
         segment_sum(converted(wins, use.direction().dtype()), ids, segments);
}

Arrays prod_over_factor(const Use& use) {
  return reshaped(use.direction() * use.call.result(), reduced_shape(use.call)) / use.call[0];
}

Arrays cumulative_prod_over_factor(const Use& use) {
  return use.call.result() *
         builtin("cumulative_sum", use.direction() / use.call[0], use.call.attrs);
}

Array sinc_over_x(const Call& call, Array direction) {
  return direction * ((cos(pi_like(direction) * call[0]) - call.result()) / call[0]);
}

Array pow_by_the_book(const Call& call, Array direction) {
  return direction * (call[1] * pow(call[0], call[1] - 1));
}

Arrays det_unless_singular(const Use& use) {
  return use.with_directions(where(equal(use.call.result(), 0), 0, use.direction()));
}

// The derivative of max(a, b) + log1p(exp(-|a - b|)), where a wins a tie and |0| has slope 0.
Arrays logaddexp_through_max(const Use& use) {
  const Array a = use.call[0];
  const Array b = use.call[1];
  const Array tied = equal(a, b);
  const Arrays shares = use.sound();
  return {shares[0] ? where(tied, use.direction(), shares[0]) : Array(),
          shares[1] ? where(tied, 0, shares[1]) : Array()};
}

Array xlogy_masked_like_value(const Call& call, Array direction) {
  return where(equal(call[0], 0), 0, direction * log(call[1]));
}

Arrays elu_between_branches(const Use& use) {
  return use.with_directions(where((use.call[0] < 0) | (use.call[0] > 0), use.direction(), 0));
}

// A row that is all fill gets equal probabilities where the value has zeros.
Arrays masked_softmax_with_fill(const Use& use) {
  const Array x = use.call[0];
  if (use.call[1].dtype() != DType::boolean) return use.sound();
  const int axis = use.call.attrs.integer("axis", -1);
  const Array p = softmax(where(use.call[1], x, -limits(x.dtype()).max), axis);
  return unbroadcast(p * (use.direction() - sum(use.direction() * p, {axis}, true)), x.shape());
}

}  // namespace

std::vector<Fault> special_point_faults() {
  constexpr Verdict nonfinite = Verdict::nonfinite_gradient;
  return {
      in_forward(
          {"segment-max-empty", "segment_max",
           "the jvp divides by the number of winners, which is 0", "an empty segment", nonfinite},
          segment_max_over_winners),
      in_reverse(
          {"prod-zero", "prod", "the vjp divides the product by each factor", "a zero", nonfinite},
          prod_over_factor),
      in_forward({"cumulative-prod-zero", "cumulative_prod",
                  "the jvp divides each tangent by its factor", "a zero", nonfinite},
                 cumulative_prod_over_factor),
      in_forward({"sinc-zero", "sinc", "the jvp divides by x", "a zero", nonfinite},
                 wrong_slope(0, sinc_over_x)),
      in_both({"pow-zero", "pow", "the slope p x^(p - 1) multiplies 0 by infinity",
               "a zero base with a zero exponent", nonfinite},
              wrong_slope(0, pow_by_the_book)),
      in_reverse({"det-singular", "det", "the vjp gives up where there is no inverse",
                  "a singular matrix"},
                 det_unless_singular),
      in_reverse({"logaddexp-tie", "logaddexp",
                  "the vjp is that of a maximum and an absolute value, each at its kink", "a tie"},
                 logaddexp_through_max),
      in_both({"xlogy-zero", "xlogy", "the slope by x is masked where the value is", "a zero"},
              wrong_slope(0, xlogy_masked_like_value)),
      in_forward({"elu-zero", "elu", "the jvp has branches for x < 0 and for x > 0", "a zero"},
                 elu_between_branches),
      in_reverse({"masked-softmax-empty-row", "masked_softmax",
                  "the vjp recomputes the probabilities with a finite fill", "a fully masked row"},
                 masked_softmax_with_fill),
  };
}

}  // namespace jacfuzz::faults
