// Functions with kinks and jumps. At a kink the slope is the mean of the two sides, so that
// maximum(x, x) has slope 1; at a jump it is that of the side which gives the value.
#include "families.h"
#include "pointwise.h"

namespace jacfuzz {
namespace {

template <class Scalar>
Op staircase(const char* name, Scalar scalar,
             std::source_location where = std::source_location::current()) {
  return pointwise<1>({.name = name, .takes_integers = true, .kind = plain, .where = where}, scalar,
                      flat);
}

const Op floor_op = staircase("floor", [](const auto& x) { return math::floor(x); });
const Op ceil_op = staircase("ceil", [](const auto& x) { return math::ceil(x); });
const Op trunc_op = staircase("trunc", [](const auto& x) { return math::trunc(x); });
const Op round_op = staircase("round", [](const auto& x) { return math::nearbyint(x); });
const Op sign_op = staircase(
    "sign", []<class T>(const T& x) { return x == 0 || math::isnan(x) ? x : T(x > 0 ? 1 : -1); });

const Op abs_op = unary(
    {.name = "abs", .takes_integers = true, .kind = plain},
    [](const auto& x) { return math::abs(x); },
    [](Array v, Array x, Array) { return times(v, sign(x)); });

const Op copysign_op = pointwise<2>(
    {.name = "copysign", .kind = plain},
    [](const auto& a, const auto& b) { return math::copysign(a, b); },
    [](const Call& call, int k, Array v) {
      return k == 0 ? times(v, sign(call[0]) * sign(call.result())) : Array();
    });

const Op winning_share_op = pointwise<2>(
    {.name = "winning_share", .kind = plain},
    [](const auto& a, const auto& b) { return a == b ? 0.5 : static_cast<double>(a > b); }, flat);

const Op maximum_op = pointwise<2>(
    {.name = "maximum", .takes_integers = true, .kind = plain},
    [](const auto& a, const auto& b) { return a > b || math::isnan(a) ? a : b; },
    [](const Call& call, int k, Array v) {
      return times(v, apply(winning_share_op, {call[k], call[1 - k]})[0]);
    });

const Op minimum_op = pointwise<2>(
    {.name = "minimum", .takes_integers = true, .kind = plain},
    [](const auto& a, const auto& b) { return a < b || math::isnan(a) ? a : b; },
    [](const Call& call, int k, Array v) {
      return times(v, apply(winning_share_op, {call[1 - k], call[k]})[0]);
    });

Sample draw_clip(Draw& draw) {
  Sample sample = draw_elementwise(draw, std::vector<Domain>(draw.pick({1, 1, 2, 3})));
  if (sample.args.size() < 2 && draw.chance(0.8)) sample.attrs.set("min", draw.real({.high = 0}));
  if (sample.args.size() < 3 && draw.chance(0.8)) sample.attrs.set("max", draw.real(positive));
  return sample;
}

// Null if there is none.
Array clip_bound(const Call& call, int position, const char* attr) {
  if (position >= call.args.size()) {
    return call.attrs.has(attr) ? literal(call[0], call.attrs.real(attr, 0)) : Array();
  }
  require(!call.attrs.has(attr), "a bound is given both as an argument and as an attribute");
  return call[position];
}

// Each bound is an argument, an attribute or absent. Where they cross, the upper one wins.
Arrays clip(const Call& call) {
  const Array low = clip_bound(call, 1, "min");
  const Array high = clip_bound(call, 2, "max");
  const Array raised = low ? maximum(call[0], low) : call[0];
  if (!high) return raised;
  const Array clipped = minimum(raised, high);
  // Between equal bounds the result does not depend on x, and so x has no share in a tie.
  return low ? where(equal(low, high) & equal(low, call[0]), high, clipped) : clipped;
}

const Op clip_op{.name = "clip",
                 .args = {"x", "min?", "max?"},
                 .attrs = {"min", "max"},
                 .draw = draw_clip,
                 .value = clip};

// Whether floored division differs from truncating division, which leaves `rest`.
template <class T>
bool steps_down(const T& rest, const T& divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0);
}

// floor(a / b) is one too high where the quotient rounds up to a whole number, as 1 / 0.1 does.
const Op floor_divide_op = pointwise<2>(
    {.name = "floor_divide", .takes_integers = true, .kind = plain},
    []<class T>(const T& a, const T& b) {
      const T rest = math::fmod(a, b);
      if (math::isnan(rest)) return a / b;
      return math::nearbyint((a - rest) / b) - (steps_down(rest, b) ? 1 : 0);
    },
    flat);

// Has the sign of the divisor, as in Python.
const Op remainder_op = pointwise<2>(
    {.name = "remainder", .takes_integers = true, .kind = plain},
    []<class T>(const T& a, const T& b) {
      const T rest = math::fmod(a, b);
      return steps_down(rest, b) ? rest + b : math::copysign(rest, b);
    },
    [](const Call& call, int k, Array v) {
      return k == 0 ? v : times(v, -apply(floor_divide_op, call.args)[0]);
    });

}  // namespace

Array abs(Array x) { return apply(abs_op, x)[0]; }
Array sign(Array x) { return apply(sign_op, x)[0]; }
Array maximum(Array a, Array b) { return apply(maximum_op, {a, b})[0]; }
Array minimum(Array a, Array b) { return apply(minimum_op, {a, b})[0]; }

void add_piecewise(Catalogue& catalogue) {
  catalogue.add("elementwise",
                {&floor_op, &ceil_op, &trunc_op, &round_op, &sign_op, &abs_op, &copysign_op,
                 &maximum_op, &minimum_op, &clip_op, &floor_divide_op, &remainder_op});
}

}  // namespace jacfuzz
