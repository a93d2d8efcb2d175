// The four operations.
#include "families.h"
#include "pointwise.h"

namespace jacfuzz {
namespace {

const Op times_op = pointwise<2>(
    {.name = "times", .kind = plain},
    []<class T>(const T& a, const T& b) { return a == 0 || b == 0 ? T(0) : a * b; },
    [](const Call& call, int k, Array v) { return times(v, call[1 - k]); });

// The slope by b is -y / b: b * b would overflow or underflow long before it.
Array quotient_partial(const Call& call, int k, Array v) {
  return k == 0 ? over(v, call[1]) : times(v, -over(call.result(), call[1]));
}

const Op over_op = pointwise<2>(
    {.name = "over", .kind = plain},
    []<class T>(const T& a, const T& b) { return a == 0 ? T(0) : a / b; }, quotient_partial);

const Op add_op = pointwise<2>(
    {.name = "add", .takes_integers = true, .kind = plain},
    [](const auto& a, const auto& b) { return a + b; },
    [](const Call&, int, Array v) { return v; });

const Op subtract_op = pointwise<2>(
    {.name = "subtract", .takes_integers = true, .kind = plain},
    [](const auto& a, const auto& b) { return a - b; },
    [](const Call&, int k, Array v) { return k == 0 ? v : -v; });

const Op multiply_op = pointwise<2>(
    {.name = "multiply", .takes_integers = true, .kind = plain},
    [](const auto& a, const auto& b) { return a * b; },
    [](const Call& call, int k, Array v) { return times(v, call[1 - k]); });

const Op divide_op = pointwise<2>(
    {.name = "divide", .kind = plain}, [](const auto& a, const auto& b) { return a / b; },
    quotient_partial);

const Op reciprocal_op = unary(
    {.name = "reciprocal", .kind = plain}, [](const auto& x) { return 1 / x; },
    [](Array v, Array x, Array y) { return times(v, -over(y, x)); });

Op identity(std::string name) {
  return unary(
      {.name = std::move(name), .takes_integers = true, .kind = plain},
      [](const auto& x) { return x; }, [](Array v, Array, Array) { return v; });
}

const Op positive_op = identity("positive");
// The engine has no complex numbers.
const Op real_op = identity("real");
const Op conj_op = identity("conj");

const Op negative_op = unary(
    {.name = "negative", .takes_integers = true, .kind = plain}, [](const auto& x) { return -x; },
    [](Array v, Array, Array) { return -v; });

}  // namespace

Array times(Array v, Array slope) { return apply(times_op, {v, slope})[0]; }
Array over(Array v, Array divisor) { return apply(over_op, {v, divisor})[0]; }
Array operator+(Array a, Array b) { return apply(add_op, {a, b})[0]; }
Array operator-(Array a, Array b) { return apply(subtract_op, {a, b})[0]; }
Array operator*(Array a, Array b) { return apply(multiply_op, {a, b})[0]; }
Array operator/(Array a, Array b) { return apply(divide_op, {a, b})[0]; }
Array operator-(Array x) { return apply(negative_op, x)[0]; }

void add_arithmetic(Catalogue& catalogue) {
  catalogue.add("elementwise", {&add_op, &subtract_op, &multiply_op, &divide_op, &reciprocal_op,
                                &positive_op, &real_op, &conj_op, &negative_op});
}

}  // namespace jacfuzz
