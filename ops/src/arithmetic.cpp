// The four operations.
#include "families.h"
#include "pointwise.h"

namespace jacfuzz {
namespace {

constexpr Kernel::Kind plain = Kernel::Kind::plain;

const Op add_op = pointwise<2>(
    {.name = "add", .takes_integers = true, .kind = plain},
    [](const auto& a, const auto& b) { return a + b; },
    [](const Call&, int, Array seed) { return seed; });

const Op subtract_op = pointwise<2>(
    {.name = "subtract", .takes_integers = true, .kind = plain},
    [](const auto& a, const auto& b) { return a - b; },
    [](const Call&, int k, Array seed) { return k == 0 ? seed : -seed; });

const Op multiply_op = pointwise<2>(
    {.name = "multiply", .takes_integers = true, .kind = plain},
    [](const auto& a, const auto& b) { return a * b; },
    [](const Call& call, int k, Array seed) { return seed * call[1 - k]; });

// The slope by b is -y / b: b * b would overflow or underflow long before it.
const Op divide_op = pointwise<2>(
    {.name = "divide", .kind = plain}, [](const auto& a, const auto& b) { return a / b; },
    [](const Call& call, int k, Array seed) {
      return k == 0 ? seed / call[1] : -(seed * (call.result() / call[1]));
    });

const Op negative_op = unary(
    {.name = "negative", .takes_integers = true, .kind = plain}, [](const auto& x) { return -x; },
    [](Array seed, Array, Array) { return -seed; });

}  // namespace

Array operator+(Array a, Array b) { return apply(add_op, {a, b})[0]; }
Array operator-(Array a, Array b) { return apply(subtract_op, {a, b})[0]; }
Array operator*(Array a, Array b) { return apply(multiply_op, {a, b})[0]; }
Array operator/(Array a, Array b) { return apply(divide_op, {a, b})[0]; }
Array operator-(Array x) { return apply(negative_op, x)[0]; }

void add_arithmetic(Catalogue& catalogue) {
  catalogue.add("elementwise", {&add_op, &subtract_op, &multiply_op, &divide_op, &negative_op});
}

}  // namespace jacfuzz
