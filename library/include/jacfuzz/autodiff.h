// Checks the derivatives that Eigen::AutoDiffScalar gives for a templated function.
#pragma once

#include <Eigen/Core>
#include <unsupported/Eigen/AutoDiff>

#include "jacfuzz/jacfuzz.h"

namespace jacfuzz {
namespace detail {

using Dual = Eigen::AutoDiffScalar<Eigen::VectorXd>;

template <class T, class = void>
inline constexpr bool has_doubles = false;
template <class T>
inline constexpr bool has_doubles<T, std::enable_if_t<std::is_same_v<typename T::Scalar, double>>> =
    true;

template <class T, class = void>
inline constexpr bool is_tuple = false;
template <class T>
inline constexpr bool is_tuple<T, std::void_t<decltype(std::tuple_size<T>::value)>> = true;

// Gives each double in x a derivative of its own, from `next` on.
template <class T>
auto seeded(const T& x, int count, int& next) {
  if constexpr (std::is_same_v<T, double>) {
    return Dual(x, count, next++);
  } else if constexpr (has_doubles<T>) {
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
  [[maybe_unused]] const auto add_row = [&](const Dual& dual) {
    // A constant has no derivatives at all.
    const Eigen::VectorXd& row = dual.derivatives();
    if (row.size() != 0 && row.size() != jacobian.shape[1]) {
      throw std::length_error("a result has the wrong number of derivatives");
    }
    jacobian.data.insert(jacobian.data.end(), row.begin(), row.end());
    jacobian.data.resize(static_cast<std::size_t>(++jacobian.shape[0]) * jacobian.shape[1]);
    return dual.value();
  };
  if constexpr (is_tuple<T>) {
    std::apply([&](const auto&... each) { (add_duals(each, out), ...); }, result);
  } else if constexpr (is_dense<T>) {
    const auto duals = result.template cast<Dual>().eval();
    Eigen::Matrix<double, T::RowsAtCompileTime, T::ColsAtCompileTime> values;
    values.resize(duals.rows(), duals.cols());
    for (Eigen::Index col = 0; col < duals.cols(); ++col) {
      for (Eigen::Index row = 0; row < duals.rows(); ++row) {
        values(row, col) = add_row(duals(row, col));
      }
    }
    append(values, out.results);
  } else {
    append(add_row(result), out.results);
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
  f.value = detail::callable_on(function, detail::TypeList<Args...>());
  f.jacobian = [function](const Tensors& tensors, const std::vector<bool>& /*wanted*/) mutable {
    int count = 0;
    for (const Tensor& tensor : tensors) count += is_float(tensor.dtype) ? tensor.shape.size() : 0;
    int next = 0;
    auto tensor = tensors.begin();
    std::tuple<decltype(detail::seeded(Convert<Args>::from(*tensor), count, next))...> duals{
        detail::seeded(Convert<Args>::from(*tensor++), count, next)...};
    Linearisation out{{{DType::f64, {0, count}, {}}}, {}};
    detail::add_duals(std::apply(function, duals), out);
    return out;
  };
  for (const ParameterType& parameter : f.value.parameters) {
    require(parameter.dtype != DType::f32, "autodiff takes double, not float");
  }
  return f;
}

}  // namespace jacfuzz
