// Checks a ceres::Manifold, and cost functions on manifolds. It needs Ceres 2.1.
#pragma once

#include <ceres/manifold.h>

#include "jacfuzz/ceres.h"

namespace jacfuzz {
namespace detail {

// Calls one of a manifold's methods. What that leaves unwritten stays NaN.
template <class Write>
Tensor written(const Shape& shape, const char* failure, const Write& write) {
  Tensor tensor = unwritten(shape);
  if (!write(tensor.data.data())) throw DomainError(failure);
  return tensor;
}

inline Callable plus_of(const ceres::Manifold& m) {
  return {{{DType::f64, {m.AmbientSize()}}, {DType::f64, {m.TangentSize()}}},
          [&m](const Tensors& args) {
            return Tensors{written({m.AmbientSize()}, "Plus returned false", [&](double* out) {
              return m.Plus(args[0].data.data(), args[1].data.data(), out);
            })};
          }};
}

inline Callable minus_of(const ceres::Manifold& m) {
  const ParameterType point{DType::f64, {m.AmbientSize()}};
  return {{point, point}, [&m](const Tensors& args) {
            return Tensors{written({m.TangentSize()}, "Minus returned false", [&](double* out) {
              return m.Minus(args[0].data.data(), args[1].data.data(), out);
            })};
          }};
}

inline Tensor plus_jacobian_of(const ceres::Manifold& m, const Tensor& x) {
  return written({m.AmbientSize(), m.TangentSize()}, "PlusJacobian returned false",
                 [&](double* out) { return m.PlusJacobian(x.data.data(), out); });
}

// The identity, whose argument moves on the manifold.
inline BlackBox moving_on(std::string name, const ceres::Manifold& m) {
  BlackBox f(std::move(name), {{{DType::f64, {m.AmbientSize()}}}, [](const Tensors& x) {
                                 return Tensors{{DType::f64, {x[0].shape.size()}, x[0].data}};
                               }});
  f.set_plus(0, plus_of(m), m.TangentSize());
  return f;
}

}  // namespace detail

// There is a manifold for each parameter block, or null. They must outlive the result. Each block's
// Jacobian is taken times the manifold's PlusJacobian, as the solver does.
template <class Cost>
BlackBox cost_function(std::string name, Cost&& cost,
                       const std::vector<const ceres::Manifold*>& manifolds) {
  BlackBox f = cost_function(std::move(name), std::forward<Cost>(cost));
  require(manifolds.size() == f.value.parameters.size(),
          "give a manifold or null for each parameter block");
  for (std::size_t i = 0; i < manifolds.size(); ++i) {
    if (manifolds[i] == nullptr) continue;
    require(manifolds[i]->AmbientSize() == f.value.parameters[i].sizes[0],
            "a manifold's ambient size is not that of its parameter block");
    f.set_plus(static_cast<int>(i), detail::plus_of(*manifolds[i]), manifolds[i]->TangentSize());
  }
  f.jacobian = [ambient = f.jacobian, manifolds](const Tensors& blocks,
                                                 const std::vector<bool>& wanted) {
    Linearisation out = ambient(blocks, wanted);
    for (std::size_t i = 0; i < manifolds.size(); ++i) {
      if (manifolds[i] != nullptr)
        out.jacobians[i] =
            detail::product(out.jacobians[i], detail::plus_jacobian_of(*manifolds[i], blocks[i]));
    }
    return out;
  };
  return f;
}

// Holds PlusJacobian against Plus. The one argument is the point, and `m` must outlive the result.
inline BlackBox plus_jacobian(std::string name, const ceres::Manifold& m) {
  BlackBox f = detail::moving_on(std::move(name), m);
  f.jacobian = [&m](const Tensors& x, const std::vector<bool>& /*wanted*/) {
    return Linearisation{{detail::plus_jacobian_of(m, x[0])}, {}};
  };
  return f;
}

// Holds MinusJacobian against Minus, along the manifold. PlusJacobian has to be right for that.
inline BlackBox minus_jacobian(std::string name, const ceres::Manifold& m) {
  BlackBox f = detail::moving_on(std::move(name), m);
  f.set_minus(0, detail::minus_of(m));
  f.jacobian = [&m](const Tensors& x, const std::vector<bool>& /*wanted*/) {
    const Tensor own =
        detail::written({m.TangentSize(), m.AmbientSize()}, "MinusJacobian returned false",
                        [&](double* out) { return m.MinusJacobian(x[0].data.data(), out); });
    return Linearisation{{detail::product(own, detail::plus_jacobian_of(m, x[0]))}, {}};
  };
  return f;
}

}  // namespace jacfuzz
