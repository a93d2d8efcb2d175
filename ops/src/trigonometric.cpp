// Circular functions and their inverses.
#include "families.h"
#include "pointwise.h"

namespace jacfuzz {
namespace {

const Op sin_op = unary(
    {.name = "sin", .kind = plain}, [](const auto& x) { return math::sin(x); },
    [](Array v, Array x, Array) { return times(v, cos(x)); });

const Op cos_op = unary(
    {.name = "cos", .kind = plain}, [](const auto& x) { return math::cos(x); },
    [](Array v, Array x, Array) { return times(v, -sin(x)); });

const Op tan_op = unary(
    {.name = "tan", .kind = plain}, [](const auto& x) { return math::tan(x); },
    [](Array v, Array, Array y) { return times(v, 1 + square(y)); });

const Op asin_op = unary(
    {.name = "asin", .domains = {within_one}, .kind = plain},
    [](const auto& x) { return math::asin(x); },
    [](Array v, Array x, Array) { return over(v, sqrt(one_minus_square(x))); });

const Op acos_op = unary(
    {.name = "acos", .domains = {within_one}, .kind = plain},
    [](const auto& x) { return math::acos(x); },
    [](Array v, Array x, Array) { return over(-v, sqrt(one_minus_square(x))); });

// 1 + x^2 overflows before its reciprocal underflows.
const Op atan_op = unary(
    {.name = "atan", .kind = plain}, [](const auto& x) { return math::atan(x); },
    [](Array v, Array x, Array) {
      const Array radius = hypot(x, literal(x, 1));
      return over(over(v, radius), radius);
    });

// The slope by y is x / (x^2 + y^2), without the squares, which leave the range.
const Op atan2_op = pointwise<2>(
    {.name = "atan2", .kind = plain},
    [](const auto& y, const auto& x) { return math::atan2(y, x); },
    [](const Call& call, int k, Array v) {
      const Array slope = over(direction(call[1 - k], call[k]), hypot(call[0], call[1]));
      return times(v, k == 0 ? slope : -slope);
    });

}  // namespace

Array sin(Array x) { return apply(sin_op, x)[0]; }
Array cos(Array x) { return apply(cos_op, x)[0]; }

void add_trigonometric(Catalogue& catalogue) {
  catalogue.add("elementwise",
                {&sin_op, &cos_op, &tan_op, &asin_op, &acos_op, &atan_op, &atan2_op});
}

}  // namespace jacfuzz
