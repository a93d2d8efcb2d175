#include "jacfuzz/draw.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace jacfuzz {
namespace {

Flavour pick_flavour(Random& random) {
  const double roll = random.unit();
  if (roll < 0.52) return Flavour::ordinary;
  if (roll < 0.74) return Flavour::special;
  if (roll < 0.86) return Flavour::round;
  if (roll < 0.93) return Flavour::saturating;
  return roll < 0.98 ? Flavour::wide : Flavour::extreme;
}

// Folds a value into the domain, keeping its character: what was near 0 is near an edge.
double fold(double x, const Domain& domain) {
  if (x >= domain.low && x <= domain.high) return x;
  if (std::isinf(domain.high)) return domain.low + std::abs(x);
  if (std::isinf(domain.low)) return domain.high - std::abs(x);
  const double inset = (domain.high - domain.low) / (2 + std::max(std::abs(x), 1 / std::abs(x)));
  return x > domain.high ? domain.high - inset : domain.low + inset;
}

}  // namespace

Draw::Draw(std::uint64_t seed, DType float_dtype)
    : Random(seed),
      dtype(float_dtype),
      flavour(pick_flavour(*this)),
      long_axis_(chance(0.03)),
      exponent_(uniform(-1, 1)) {}

int Draw::size(int min) {
  if (long_axis_ && chance(0.6)) {
    long_axis_ = false;
    return std::max(min, pick({8, 16, 32, 64}) + pick({-1, 0, 1, 1, 3}));
  }
  if (min == 0 && chance(0.015)) return 0;
  return std::max(min, pick({1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 5}));
}

Shape Draw::shape(int min_rank, int max_rank, int min_size) {
  if (preferred_shape && preferred_shape->rank() >= min_rank &&
      preferred_shape->rank() <= max_rank &&
      std::ranges::all_of(*preferred_shape, [&](int size) { return size >= min_size; })) {
    const Shape shape = *preferred_shape;
    preferred_shape.reset();
    return shape;
  }
  const int rank = std::clamp(pick({0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4}), min_rank, max_rank);
  constexpr int enough_elements = 6;
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    const int small = std::max(min_size, shape.size() > 2 * enough_elements ? 1 : between(1, 2));
    shape =
        shape.inserted(between(0, axis), shape.size() >= enough_elements ? small : size(min_size));
  }
  return shape;
}

Shape Draw::broadcastable(const Shape& shape) {
  if (chance(0.55)) return shape;
  Shape result = shape.slice(chance(0.5) ? 0 : between(0, shape.rank()), shape.rank());
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (chance(0.4)) result[axis] = 1;
  }
  return result;
}

int Draw::axis(int rank) { return between(-rank, rank - 1); }

Integers Draw::axes(int rank) {
  Integers axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (chance(0.4) && !(axes.empty() && axis == rank - 1)) continue;
    const int place = below(axes.size() + 1);
    axes.insert(axes.begin() + place, chance(0.5) ? axis : axis - rank);
  }
  return axes;
}

double Draw::magnitude() {
  const double top = std::log2(limits(dtype).max);
  const double range = flavour == Flavour::extreme ? top - 1 : std::min(top - 2, 60.0);
  // Most values of a case are alike, as in badly scaled data; the rest are anywhere.
  const double place = chance(0.65) ? exponent_ : uniform(-1, 1);
  const double outward =
      flavour == Flavour::extreme ? std::copysign(std::sqrt(std::abs(place)), place) : place;
  return std::exp2(std::round(outward * range)) * uniform(0.5, 2);
}

double Draw::any_real() {
  if (flavour == Flavour::round) return between(-3, 3) * (chance(0.2) ? 0.5 : 1);
  const double next_sign = drawn_.size() % 2 == 0 ? 1 : -1;
  if (flavour == Flavour::small) return next_sign * std::pow(10, uniform(-3, -1));
  if (flavour == Flavour::large)
    return next_sign * std::min(1e6, limits(dtype).max / 8) * uniform(1, 4);
  const bool unusual =
      flavour != Flavour::ordinary && chance(flavour == Flavour::special ? 0.25 : 0.6);
  if (!unusual) return normal();
  if (flavour == Flavour::special)
    return pick({0.0, 0.0, 0.0, 0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5});
  if (flavour == Flavour::saturating) {
    return sign() * pick({6.0, 12.0, 20.0, 40.0, 90.0, 110.0, 300.0, 750.0, 3000.0}) *
           uniform(1, 1.2);
  }
  return sign() * magnitude();
}

double Draw::real(const Domain& domain) {
  const bool plain = flavour == Flavour::ordinary;
  const double edge = chance(0.5) ? domain.low : domain.high;
  double x = 0;
  if (!plain && !drawn_.empty() && chance(flavour == Flavour::special ? 0.2 : 0.08)) {
    x = pick(drawn_) * (chance(0.15) ? -1 : 1);
  } else if (!plain && std::isfinite(edge) && chance(0.12)) {
    const double inward = edge == domain.low ? 1 : -1;
    x = edge + (chance(0.3) ? 0 : inward * std::pow(limits(dtype).epsilon, unit()));
  } else {
    x = any_real();
    // A zero is a pole of most functions of a positive number, so few are kept.
    if (x == 0 && domain.low >= 0 && chance(0.7)) x = between(1, 3);
  }
  const double largest = limits(dtype).max;
  x = round_to(dtype, std::clamp(fold(x, domain), std::max(domain.low, -largest),
                                 std::min(domain.high, largest)));
  // Rounding must not carry a value over an edge that the dtype cannot hold.
  if (x < domain.low || x > domain.high) {
    const double step = std::max(std::abs(x), limits(dtype).min_normal) * limits(dtype).epsilon;
    x = round_to(dtype, x < domain.low ? x + step : x - step);
  }
  drawn_.push_back(x);
  return x;
}

Operand Draw::reals(const Shape& shape, const Domain& domain) {
  Operand operand{{dtype, shape, std::vector<double>(shape.size())}, domain};
  if (flavour != Flavour::ordinary && chance(0.04)) {
    std::ranges::fill(operand.data, real(domain));
  } else {
    for (double& element : operand.data) element = real(domain);
  }
  return operand;
}

Operand Draw::integers(const Shape& shape, int low, int high) {
  Operand operand{{pick({DType::i32, DType::i64}), shape, std::vector<double>(shape.size())},
                  {static_cast<double>(low), static_cast<double>(high)}};
  for (double& element : operand.data) element = between(low, std::max(low, high));
  if (chance(0.35)) std::ranges::sort(operand.data);
  return operand;
}

Operand Draw::mask(const Shape& shape) {
  Operand operand{{DType::boolean, shape, std::vector<double>(shape.size())}, {0, 1}};
  const double share = pick({0.0, 0.3, 0.5, 0.5, 0.7, 0.7, 0.85, 1.0});
  for (double& element : operand.data) element = chance(share) ? 1 : 0;
  if (shape.rank() >= 2 && !operand.data.empty() && chance(0.2)) {
    const std::ptrdiff_t row = below(shape.size() / shape.back());
    std::fill_n(operand.data.begin() + row * shape.back(), shape.back(), 0);
  }
  return operand;
}

}  // namespace jacfuzz
