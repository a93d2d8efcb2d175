// Builds an elementwise op from its scalar function and its partial derivatives.
#pragma once

#include <source_location>
#include <string>

#include "jacfuzz/elementwise.h"
#include "jacfuzz/kernel.h"
#include "jacfuzz/op.h"

namespace jacfuzz {

// Gives the arguments one dtype and one shape. A literal stays a scalar, which kernels accept.
void align(Arrays& args);
// As `align`, and integers and bools become f64.
void align_as_floats(Arrays& args);
// The shape of the result of aligned arguments.
const Shape& aligned_shape(const Arrays& args);
// An operand for each domain, in shapes that broadcast together.
Sample draw_elementwise(Draw& draw, const std::vector<Domain>& domains);

// `seed` times the partial derivative by argument `k`, or null if that is zero. Seeing the seed
// lets a rule divide by x where 1 / x would overflow.
using Partial = std::function<Array(const Call& call, int k, Array seed)>;

struct Pointwise {
  std::string name;
  std::vector<Domain> domains{};  // By default all reals.
  bool takes_integers = false;    // Otherwise they become floats.
  bool extended = false;
  Kernel::Kind kind = Kernel::Kind::saturating;
  std::source_location where = std::source_location::current();
};

Op make_pointwise(Pointwise spec, int arity, std::function<Arrays(const Call&)> value,
                  const Partial& partial);

template <std::size_t Arity, class Scalar>
Op pointwise(Pointwise spec, Scalar scalar, const Partial& partial) {
  const auto value = [scalar, kind = spec.kind](const Call& call) -> Arrays {
    return compute_elements<Arity>(call[0].dtype(), aligned_shape(call.args), call.args, scalar,
                                   kind);
  };
  return make_pointwise(std::move(spec), Arity, value, partial);
}

// y = scalar(x), where `times_slope(seed, x, y)` is seed * dy/dx.
template <class Scalar>
Op unary(Pointwise spec, Scalar scalar, Array (*times_slope)(Array seed, Array x, Array y)) {
  return pointwise<1>(std::move(spec), scalar, [times_slope](const Call& call, int, Array seed) {
    return times_slope(seed, call[0], call.result());
  });
}

}  // namespace jacfuzz
