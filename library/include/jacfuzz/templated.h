// Checks a hand-written Jacobian of a function, where both are templated on their scalar.
#pragma once

#include "jacfuzz/jacfuzz.h"

namespace jacfuzz {
namespace detail {

template <class T>
struct Widened {
  using Type = std::conditional_t<std::is_floating_point_v<T>, long double, T>;
};
template <class Scalar, int rows, int cols, int... options>
struct Widened<Eigen::Matrix<Scalar, rows, cols, options...>> {
  using Type = Eigen::Matrix<typename Widened<Scalar>::Type, rows, cols, options...>;
};
template <class Scalar, int options>
struct Widened<Eigen::Quaternion<Scalar, options>> {
  using Type = Eigen::Quaternion<long double, options>;
};

}  // namespace detail

// `Args` are the parameters' types with double as the scalar. The reference is the function in long
// double. The Jacobian runs in both, which tells a wrong formula from one that rounding ruins.
template <class... Args, class F, class Jacobian>
Differentiable templated(std::string name, F function, Jacobian jacobian) {
  using Wide = detail::TypeList<typename detail::Widened<Args>::Type...>;
  static_assert(sizeof...(Args) > 0, "name the parameters' types, as in templated<double>");
  BlackBox f(std::move(name), detail::callable_on(std::move(function), Wide()));
  f.set_jacobian(detail::callable_on(jacobian, Wide()));
  f.precise_jacobian = f.jacobian;
  f.set_jacobian(detail::callable_on(std::move(jacobian), detail::TypeList<Args...>()));
  return Differentiable(std::move(f));
}

}  // namespace jacfuzz
