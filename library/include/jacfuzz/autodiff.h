// Checks the derivatives that Eigen::AutoDiffScalar gives for a templated function.
#pragma once

#include <Eigen/Core>
#include <unsupported/Eigen/AutoDiff>

#include "jacfuzz/jacfuzz.h"

namespace jacfuzz {
namespace detail {

using Dual = Eigen::AutoDiffScalar<Eigen::VectorXd>;

// Gives each double in x a derivative of its own, from `next` on.
template <class T>
auto seeded(const T& x, int count, int& next) {
  if constexpr (std::is_same_v<T, double>) {
    return Dual(x, count, next++);
  } else if constexpr (requires { requires std::is_same_v<typename T::Scalar, double>; }) {
    auto duals = x.template cast<Dual>().eval();
    for (Eigen::Index i = 0; i < x.size(); ++i) {
      Dual& dual = duals(i % x.rows(), i / x.rows());
      dual = Dual(dual.value(), count, next++);
    }
    return duals;
  } else {
    return x;
  }
}

// Appends a result's value, and a row of the Jacobian for each of its elements.
template <class T>
void add_duals(const T& result, Linearisation& out) {
  Tensor& jacobian = out.jacobians[0];
  const auto add_row = [&](const Dual& dual) {
    // A constant has no derivatives at all.
    const Eigen::VectorXd& row = dual.derivatives();
    if (row.size() != 0 && row.size() != jacobian.shape[1]) {
      throw std::length_error("a result has the wrong number of derivatives");
    }
    jacobian.data.insert(jacobian.data.end(), row.begin(), row.end());
    jacobian.data.resize(static_cast<std::size_t>(++jacobian.shape[0]) * jacobian.shape[1]);
    return dual.value();
  };
  if constexpr (Dense<T>) {
    const auto duals = result.template cast<Dual>().eval();
    Eigen::Matrix<double, T::RowsAtCompileTime, T::ColsAtCompileTime> values;
    values.resize(duals.rows(), duals.cols());
    for (Eigen::Index col = 0; col < duals.cols(); ++col) {
      for (Eigen::Index row = 0; row < duals.rows(); ++row) {
        values(row, col) = add_row(duals(row, col));
      }
    }
    out.results.push_back(to_tensor(values));
  } else {
    out.results.push_back(to_tensor(add_row(result)));
  }
}

}  // namespace detail

// `Args` are the parameters' types with double as the scalar, as in
// autodiff<Eigen::VectorXd, double>("f", f). `function` is called on those, and on the same with
// AutoDiffScalar<VectorXd> for double. It must not return an expression of its own temporaries.
template <class... Args, class F>
BlackBox autodiff(std::string name, F function) {
  static_assert(sizeof...(Args) > 0, "name the parameters' types, as in autodiff<double, double>");
  BlackBox f;
  f.name = std::move(name);
  f.value = detail::callable_on<Args...>(function);
  f.jacobian = [function](const Tensors& tensors, const std::vector<bool>& /*wanted*/) mutable {
    int count = 0;
    for (const Tensor& tensor : tensors) count += is_float(tensor.dtype) ? tensor.shape.size() : 0;
    int next = 0;
    auto duals = std::apply(
        [&](const auto&... args) {
          return std::tuple<decltype(detail::seeded(args, count, next))...>{
              detail::seeded(args, count, next)...};
        },
        detail::from_tensors<Args...>(tensors));
    Linearisation out{{{DType::f64, {0, count}, {}}}, {}};
    detail::for_each_result(std::apply(function, duals),
                            [&](const auto& result) { detail::add_duals(result, out); });
    return out;
  };
  for (const ParameterType& parameter : f.value.parameters) {
    require(parameter.dtype != DType::f32, "autodiff takes double, not float");
  }
  return f;
}

}  // namespace jacfuzz
