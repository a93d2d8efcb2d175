// Faults in the mathematics of a rule: a lost term, a lost transpose, a mistyped constant.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

Array silu_without_product_rule(const Call& call, Array direction) {
  return direction * builtin("sigmoid", call[0]);
}

Array erf_with_short_constant(const Call& call, Array direction) {
  return direction * (1.1283 * exp(-square(call[0])));
}

Arrays gelu_with_short_constant(const Use& use) {
  if (use.call.attrs.text("approximate", "none") != "none") return use.sound();
  const Array x = use.call[0];
  const Array cdf = (1 + builtin("erf", x / sqrt(literal(x, 2)))) / 2;
  return use.direction() * (cdf + 0.3989 * (x * exp(square(x) / -2)));
}

Arrays layer_norm_with_late_weight(const Use& use) {
  Arrays shares = use.sound();
  if (use.call.args.size() == 1) return shares;
  const Array weight = use.call[1];
  shares[0] = use.with_arg(1, full(weight, weight.shape(), 1))[0] * weight;
  return shares;
}

Arrays inv_without_transposes(const Use& use) {
  return -matmul(matmul(use.call.result(), use.direction()), use.call.result());
}

Arrays cholesky_from_one_triangle(const Use& use) {
  return use.with_directions(tril(use.direction()) + matrix_transpose(tril(use.direction(), -1)));
}

Arrays conv_with_flipped_weight(const Use& use) { return use.with_arg(1, flip(use.call[1], -1)); }

Arrays cumulative_sum_same_way(const Use& use) {
  if (!(use.direction().shape() == use.call[0].shape())) return use.sound();
  return builtin("cumulative_sum", use.direction(), use.call.attrs);
}

}  // namespace

std::vector<Fault> formula_faults() {
  return {
      in_both({"silu-product-rule", "silu", "the slope lacks the second term of the product rule"},
              wrong_slope(0, silu_without_product_rule)),
      in_forward(
          {"log2-natural", "log2", "the jvp is that of the natural logarithm"},
          wrong_slope(0, [](const Call& call, Array direction) { return direction / call[0]; })),
      in_forward(
          {"erf-short-constant", "erf", "2 / sqrt(pi) is typed as 1.1283", "an error of 7e-5"},
          wrong_slope(0, erf_with_short_constant)),
      in_both(
          {"gelu-short-constant", "gelu", "1 / sqrt(2 pi) is typed as 0.3989", "an error of 1e-4"},
          gelu_with_short_constant),
      in_reverse({"layer-norm-late-weight", "layer_norm",
                  "the vjp applies the weight after its sums instead of before"},
                 layer_norm_with_late_weight),
      in_reverse({"inv-transpose", "inv", "the vjp does not transpose the inverse"},
                 inv_without_transposes),
      in_forward(
          {"cholesky-triangle", "cholesky", "the jvp reads one triangle, and the value reads both"},
          cholesky_from_one_triangle),
      in_reverse({"conv2d-flipped", "conv2d", "the vjp flips the kernel once too often"},
                 conv_with_flipped_weight),
      in_reverse({"cumulative-sum-direction", "cumulative_sum",
                  "the vjp scans in the same direction as the value"},
                 cumulative_sum_same_way),
  };
}

}  // namespace jacfuzz::faults
