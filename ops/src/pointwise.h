// Builds an elementwise op from its scalar function and its partial derivatives.
#pragma once

#include <source_location>
#include <string>

#include "jacfuzz/elementwise.h"
#include "jacfuzz/kernel.h"
#include "jacfuzz/op.h"

namespace jacfuzz {

inline constexpr Kernel::Kind plain = Kernel::Kind::plain;
inline constexpr Domain within_one{.low = -1, .high = 1};

// Broadcasts, except that a literal stays a scalar, which kernels accept.
Array stretched(Array x, const Shape& shape);
// Gives the arguments one dtype and one shape.
void align(Arrays& args);
// As `align`, and integers and bools become f64.
void align_as_floats(Arrays& args);
// The shape of the result of aligned arguments.
const Shape& aligned_shape(const Arrays& args);
// An operand for each domain, in shapes that broadcast together.
Sample draw_elementwise(Draw& draw, const std::vector<Domain>& domains);

// The tangent or cotangent `v` times the partial derivative by argument `k`, or null if that is
// zero. Seeing `v` lets a rule divide by x where 1 / x would overflow.
using Partial = std::function<Array(const Call& call, int k, Array v)>;

struct Pointwise {
  std::string name;
  std::vector<Domain> domains{};  // By default all reals.
  bool takes_integers = false;    // Otherwise they become floats.
  bool gives_bools = false;
  bool extended = false;
  Kernel::Kind kind = Kernel::Kind::saturating;
  std::source_location where = std::source_location::current();
};

Op make_pointwise(Pointwise spec, int arity, std::function<Arrays(const Call&)> value,
                  const Partial& partial);

template <std::size_t Arity, class Scalar>
Op pointwise(Pointwise spec, Scalar scalar, const Partial& partial) {
  const auto value = [scalar, kind = spec.kind,
                      bools = spec.gives_bools](const Call& call) -> Arrays {
    return compute_elements<Arity>(bools ? DType::boolean : call[0].dtype(),
                                   aligned_shape(call.args), call.args, scalar, kind);
  };
  return make_pointwise(std::move(spec), Arity, value, partial);
}

// As `pointwise`, for a scalar function that `choose(attrs)` returns.
template <std::size_t Arity, class Choose>
Op pointwise_by_attrs(Pointwise spec, Choose choose, const Partial& partial) {
  const auto value = [choose, kind = spec.kind](const Call& call) -> Arrays {
    return compute_elements<Arity>(call[0].dtype(), aligned_shape(call.args), call.args,
                                   choose(call.attrs), kind);
  };
  return make_pointwise(std::move(spec), Arity, value, partial);
}

// `op`, with a draw of its own and the attributes that it takes.
Op drawn_by(std::function<Sample(Draw&)> draw, Op op, std::vector<std::string> attrs = {});

// The partial of a function that is constant between its jumps.
inline Array flat(const Call& /*call*/, int /*k*/, Array /*v*/) { return {}; }

// y = scalar(x), where `times_slope(v, x, y)` is v * dy/dx.
template <class Scalar>
Op unary(Pointwise spec, Scalar scalar, Array (*times_slope)(Array v, Array x, Array y)) {
  return pointwise<1>(std::move(spec), scalar, [times_slope](const Call& call, int, Array v) {
    return times_slope(v, call[0], call.result());
  });
}

}  // namespace jacfuzz
