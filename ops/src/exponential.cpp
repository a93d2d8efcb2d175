// Exponentials, logarithms and hyperbolic functions. No slope is taken from a result that has
// saturated, as 1 - tanh(x)^2 and expm1(x) + 1 are.
#include "families.h"
#include "pointwise.h"
#include "scalar_functions.h"

namespace jacfuzz {
namespace {

const Op exp_op = unary(
    {.name = "exp"}, [](const auto& x) { return math::exp(x); },
    [](Array v, Array, Array y) { return times(v, y); });

const Op expm1_op = unary(
    {.name = "expm1"}, [](const auto& x) { return math::expm1(x); },
    [](Array v, Array x, Array) { return times(v, exp(x)); });

const Op log_op = unary(
    {.name = "log", .domains = {positive}, .kind = plain},
    [](const auto& x) { return math::log(x); }, [](Array v, Array x, Array) { return over(v, x); });

const Op log1p_op = unary(
    {.name = "log1p", .domains = {{.low = -1}}, .kind = plain},
    [](const auto& x) { return math::log1p(x); },
    [](Array v, Array x, Array) { return over(v, 1 + x); });

const Op log2_op = unary(
    {.name = "log2", .domains = {positive}, .kind = plain},
    [](const auto& x) { return math::log2(x); },
    [](Array v, Array x, Array) { return over(v / log(literal(x, 2)), x); });

const Op log10_op = unary(
    {.name = "log10", .domains = {positive}, .kind = plain},
    [](const auto& x) { return math::log10(x); },
    [](Array v, Array x, Array) { return over(v / log(literal(x, 10)), x); });

const Op logaddexp_op = pointwise<2>(
    {.name = "logaddexp"},
    []<class T>(const T& a, const T& b) {
      const T gap = a == b ? T(0) : math::abs(a - b);  // Equal infinities have no difference.
      return std::max(a, b) + math::log1p(math::exp(-gap));
    },
    [](const Call& call, int k, Array v) { return times(v, sigmoid(call[k] - call[1 - k])); });

// 0 where x is 0, whatever y is.
const Op xlogy_op = pointwise<2>(
    {.name = "xlogy", .domains = {{}, positive}, .kind = plain},
    []<class T>(const T& x, const T& y) {
      return x == 0 && !math::isnan(y) ? T(0) : x * math::log(y);
    },
    [](const Call& call, int k, Array v) {
      return times(v, k == 0 ? log(call[1]) : over(call[0], call[1]));
    });

Array sinh(Array x);
Array cosh(Array x);

const Op sinh_op = unary(
    {.name = "sinh"}, [](const auto& x) { return math::sinh(x); },
    [](Array v, Array x, Array) { return times(v, cosh(x)); });

const Op cosh_op = unary(
    {.name = "cosh"}, [](const auto& x) { return math::cosh(x); },
    [](Array v, Array x, Array) { return times(v, sinh(x)); });

Array sinh(Array x) { return apply(sinh_op, x)[0]; }
Array cosh(Array x) { return apply(cosh_op, x)[0]; }

const Op tanh_slope_op = unary(
    {.name = "tanh_slope"},
    [](const auto& x) {
      const auto sech = 1 / math::cosh(x);
      return sech * sech;
    },
    [](Array v, Array x, Array y) { return times(v, -2 * tanh(x) * y); });

const Op tanh_op = unary(
    {.name = "tanh"}, [](const auto& x) { return math::tanh(x); },
    [](Array v, Array x, Array) { return times(v, apply(tanh_slope_op, x)[0]); });

const Op sigmoid_slope_op = unary(
    {.name = "sigmoid_slope"}, [](const auto& x) { return math::sigmoid_slope(x); },
    [](Array v, Array x, Array y) { return times(v, tanh(-0.5 * x) * y); });

const Op sigmoid_op = unary(
    {.name = "sigmoid"}, [](const auto& x) { return math::sigmoid(x); },
    [](Array v, Array x, Array) { return times(v, apply(sigmoid_slope_op, x)[0]); });

const Op asinh_op = unary(
    {.name = "asinh", .kind = plain}, [](const auto& x) { return math::asinh(x); },
    [](Array v, Array x, Array) { return over(v, hypot(x, literal(x, 1))); });

const Op acosh_op = unary(
    {.name = "acosh", .domains = {{.low = 1}}, .kind = plain},
    [](const auto& x) { return math::acosh(x); },
    [](Array v, Array x, Array) { return over(over(v, sqrt(x - 1)), sqrt(x + 1)); });

const Op atanh_op = unary(
    {.name = "atanh", .domains = {within_one}, .kind = plain},
    [](const auto& x) { return math::atanh(x); },
    [](Array v, Array x, Array) { return over(v, one_minus_square(x)); });

}  // namespace

Array exp(Array x) { return apply(exp_op, x)[0]; }
Array log(Array x) { return apply(log_op, x)[0]; }
Array log1p(Array x) { return apply(log1p_op, x)[0]; }
Array tanh(Array x) { return apply(tanh_op, x)[0]; }
Array sigmoid(Array x) { return apply(sigmoid_op, x)[0]; }

void add_exponential(Catalogue& catalogue) {
  catalogue.add("elementwise", {&exp_op, &expm1_op, &log_op, &log1p_op, &log2_op, &log10_op,
                                &logaddexp_op, &xlogy_op, &sinh_op, &cosh_op, &tanh_op, &sigmoid_op,
                                &asinh_op, &acosh_op, &atanh_op});
}

}  // namespace jacfuzz
