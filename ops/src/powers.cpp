// Powers, roots and lengths.
#include "families.h"
#include "pointwise.h"

namespace jacfuzz {
namespace {

const Op square_op = unary(
    {.name = "square", .takes_integers = true, .kind = plain}, [](const auto& x) { return x * x; },
    [](Array v, Array x, Array) { return times(v, x + x); });

// The product keeps the value's digits near 1, and a rule of its own keeps the slope's near 0.
const Op one_minus_square_op = unary(
    {.name = "one_minus_square", .kind = plain}, [](const auto& x) { return (1 - x) * (1 + x); },
    [](Array v, Array x, Array) { return times(v, -2 * x); });

const Op sqrt_op = unary(
    {.name = "sqrt", .domains = {positive}, .kind = plain},
    [](const auto& x) { return math::sqrt(x); },
    [](Array v, Array, Array y) { return over(v, y + y); });

// As the quotient a / hypot(a, b), its slope by a would cancel where b is small.
const Op direction_op = pointwise<2>(
    {.name = "direction", .kind = plain},
    []<class T>(const T& a, const T& b) {
      if (a == 0) return T(0);
      if (math::isinf(a)) return math::copysign(T(1), a);
      const T scale = std::max(math::abs(a), math::abs(b));
      return math::isinf(scale) ? T(0) : a / scale / math::hypot(a / scale, b / scale);
    },
    [](const Call& call, int k, Array v) {
      const Array other = direction(call[1], call[0]);
      const Array turn = over(other, hypot(call[0], call[1]));
      return times(v, times(turn, k == 0 ? other : -call.result()));
    });

const Op hypot_op = pointwise<2>(
    {.name = "hypot", .kind = plain},
    [](const auto& a, const auto& b) { return math::hypot(a, b); },
    [](const Call& call, int k, Array v) { return times(v, direction(call[k], call[1 - k])); });

// The factor beside x^(p - m) in the derivative of x^p, m times by x and n times by p.
template <class T>
T power_factor(const T& x, const T& p, int m, int n) {
  if (n == 0) {
    T falling = 1;
    for (int i = 0; i < m; ++i) falling *= p - i;
    return falling;
  }
  // Entry j is the factor for j derivatives by p. Each one by x multiplies by p - i.
  std::vector<T> factors(n + 1, T(1));
  const T log_x = math::log(x);
  for (int j = 1; j <= n; ++j) factors[j] = factors[j - 1] * log_x;
  for (int i = 0; i < m; ++i) {
    for (int j = n; j >= 0; --j) {
      factors[j] *= p - i;
      if (j > 0) factors[j] += j * factors[j - 1];
    }
  }
  return factors[n];
}

template <class T>
T power_derivative(const T& x, const T& p, int m, int n) {
  // Applying the power in halves keeps it in range wherever the product is.
  const T half = math::pow(math::abs(x), (p - m) / 2);
  if (x == 0 && half == 0) return 0;
  const T factor = power_factor(x, p, m, n);
  if (factor == 0) return 0;
  const T sign = x < 0 ? math::pow(T(-1), p) * (m % 2 == 0 ? 1 : -1) : T(1);
  return half == 0 && !math::isnan(factor) ? T(0) : sign * (factor * half) * half;
}

Array power_partial(const Call& call, int k, Array v);

// Each derivative of x^p comes from one kernel, since p * x^(p - 1) is 0 * inf at x = p = 0, and
// p - 1 can round to a number of the wrong parity.
const Op power_derivative_op = pointwise_by_attrs<2>(
    {.name = "pow_derivative"},
    [](const Attrs& attrs) {
      return [m = attrs.integer("by_x"), n = attrs.integer("by_p")](const auto& x, const auto& p) {
        return power_derivative(x, p, m, n);
      };
    },
    power_partial);

Array power_partial(const Call& call, int k, Array v) {
  const std::int64_t by_x = call.attrs.integer("by_x", 0) + 1 - k;
  const std::int64_t by_p = call.attrs.integer("by_p", 0) + k;
  return times(v, apply(power_derivative_op, call.args, {{"by_x", by_x}, {"by_p", by_p}})[0]);
}

// A negative base needs a whole exponent, and then has no derivative by it.
Sample draw_pow(Draw& draw) {
  if (draw.chance(0.75)) return draw_elementwise(draw, {positive, {}});
  Sample sample;
  sample.args.push_back(draw.reals(draw.shape()));
  sample.args.push_back(draw.integers(draw.broadcastable(sample.args[0].shape), -3, 5));
  return sample;
}

const Op pow_op = drawn_by(
    draw_pow, pointwise<2>(
                  {.name = "pow", .takes_integers = true},
                  [](const auto& x, const auto& p) { return math::pow(x, p); }, power_partial));

}  // namespace

Array square(Array x) { return apply(square_op, x)[0]; }
Array one_minus_square(Array x) { return apply(one_minus_square_op, x)[0]; }
Array sqrt(Array x) { return apply(sqrt_op, x)[0]; }
Array direction(Array a, Array b) { return apply(direction_op, {a, b})[0]; }
Array hypot(Array a, Array b) { return apply(hypot_op, {a, b})[0]; }
Array pow(Array x, Array p) { return apply(pow_op, {x, p})[0]; }

void add_powers(Catalogue& catalogue) {
  catalogue.add("elementwise", {&square_op, &sqrt_op, &hypot_op, &pow_op});
}

}  // namespace jacfuzz
