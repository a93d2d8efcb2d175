// The error and gamma functions, and sinc(x) = sin(pi x) / (pi x).
#include "families.h"
#include "pointwise.h"
#include "scalar_functions.h"

namespace jacfuzz {
namespace {

const Op erf_slope_op = unary(
    {.name = "erf_slope"}, [](const auto& x) { return math::erf_slope(x); },
    [](Array v, Array x, Array y) { return times(v, -2 * times(x, y)); });

Array erf_slope(Array x) { return apply(erf_slope_op, x)[0]; }

const Op erf_op = unary(
    {.name = "erf"}, [](const auto& x) { return math::erf(x); },
    [](Array v, Array x, Array) { return times(v, erf_slope(x)); });

const Op erfc_op = unary(
    {.name = "erfc"}, [](const auto& x) { return math::erfc(x); },
    [](Array v, Array x, Array) { return times(v, -erf_slope(x)); });

const Op erfinv_op = unary(
    {.name = "erfinv", .domains = {within_one}, .kind = plain},
    [](const auto& x) { return math::erfinv(x); },
    [](Array v, Array, Array y) { return over(v, erf_slope(y)); });

// The rule of an op whose derivatives are `tower`, with its attribute n counting them.
Array next_derivative(const Op& tower, const Call& call, Array v) {
  const std::int64_t n = call.attrs.integer("n", 0) + 1;
  return times(v, apply(tower, call.args, {{"n", n}})[0]);
}

Array polygamma_partial(const Call& call, int k, Array v);
Array sinc_partial(const Call& call, int k, Array v);

const auto polygamma_kernel = [](const Attrs& attrs) {
  return [n = attrs.integer("n", 0)](const auto& x) { return math::polygamma(x, n); };
};
const Op polygamma_op = pointwise_by_attrs<1>({.name = "polygamma", .kind = plain},
                                              polygamma_kernel, polygamma_partial);
const Op digamma_op =
    pointwise_by_attrs<1>({.name = "digamma", .kind = plain}, polygamma_kernel, polygamma_partial);

const Op lgamma_op = unary(
    {.name = "lgamma", .kind = plain}, [](const auto& x) { return math::log_gamma(x); },
    [](Array v, Array x, Array) { return times(v, apply(digamma_op, x)[0]); });

const auto sinc_kernel = [](const Attrs& attrs) {
  return [n = attrs.integer("n", 0)](const auto& x) { return math::sinc_derivative(x, n); };
};
const Op sinc_derivative_op =
    pointwise_by_attrs<1>({.name = "sinc_derivative", .kind = plain}, sinc_kernel, sinc_partial);
const Op sinc_op =
    pointwise_by_attrs<1>({.name = "sinc", .kind = plain}, sinc_kernel, sinc_partial);

Array polygamma_partial(const Call& call, int /*k*/, Array v) {
  return next_derivative(polygamma_op, call, v);
}

Array sinc_partial(const Call& call, int /*k*/, Array v) {
  return next_derivative(sinc_derivative_op, call, v);
}

}  // namespace

Array erfc(Array x) { return apply(erfc_op, x)[0]; }

void add_special(Catalogue& catalogue) {
  catalogue.add("elementwise", {&erf_op, &erfc_op, &erfinv_op, &lgamma_op, &digamma_op, &sinc_op});
}

}  // namespace jacfuzz
