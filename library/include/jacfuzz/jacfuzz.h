// Checks hand-written derivatives of a function on numbers and Eigen types.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "jacfuzz/black_box.h"

namespace jacfuzz {
namespace detail {

template <class T>
concept Dense = std::is_base_of_v<Eigen::DenseBase<T>, T>;
template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };

template <class Scalar>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<Scalar, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<Scalar>) {
    return sizeof(Scalar) > 4 ? DType::i64 : DType::i32;
  } else {
    static_assert(std::is_same_v<Scalar, double> || std::is_same_v<Scalar, float>,
                  "jacfuzz takes double, float, integers and bool, and dense Eigen types of them");
    return std::is_same_v<Scalar, double> ? DType::f64 : DType::f32;
  }
}

template <class T>
ParameterType parameter_type() {
  static_assert(Eigen::Dynamic == ParameterType::any_size);
  if constexpr (!Dense<T>) {
    return {dtype_of<T>(), {}};
  } else if constexpr (T::IsVectorAtCompileTime) {
    return {dtype_of<typename T::Scalar>(), {T::SizeAtCompileTime}};
  } else {
    return {dtype_of<typename T::Scalar>(), {T::RowsAtCompileTime, T::ColsAtCompileTime}};
  }
}

// The tensor must fit parameter_type<T>().
template <class T>
auto from_tensor(const Tensor& tensor) {
  if constexpr (Dense<T>) {
    typename T::PlainObject x;
    if constexpr (T::IsVectorAtCompileTime) {
      x.resize(tensor.shape.size());
    } else {
      x.resize(tensor.shape[0], tensor.shape[1]);
    }
    for (Eigen::Index i = 0; i < x.size(); ++i) {
      x(i / x.cols(), i % x.cols()) = static_cast<typename T::Scalar>(tensor.data[i]);
    }
    return x;
  } else {
    return static_cast<T>(tensor.data[0]);
  }
}

template <class T>
Tensor to_tensor(const T& value) {
  if constexpr (requires { typename T::Scalar; }) {
    // Also evaluates an expression, and fills in a diagonal or a sparse matrix.
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
    const Eigen::Matrix<typename T::Scalar, T::RowsAtCompileTime, T::ColsAtCompileTime> x(value);
    const auto rows = static_cast<int>(x.rows());
    const auto cols = static_cast<int>(x.cols());
    Tensor tensor{dtype_of<typename T::Scalar>(),
                  T::RowsAtCompileTime == 1 || T::ColsAtCompileTime == 1 ? Shape{rows * cols}
                                                                         : Shape{rows, cols},
                  std::vector<double>(x.size())};
    for (int i = 0; i < rows * cols; ++i)
      tensor.data[i] = static_cast<double>(x(i / cols, i % cols));
    return tensor;
  } else {
    return {dtype_of<T>(), {}, {static_cast<double>(value)}};
  }
}

// Calls `visit` on a result, or on each of a tuple of results.
template <class T, class Visit>
void for_each_result(const T& results, Visit visit) {
  if constexpr (TupleLike<T>) {
    std::apply([&](const auto&... result) { (visit(result), ...); }, results);
  } else {
    visit(results);
  }
}

template <class... Args>
auto from_tensors(const Tensors& tensors) {
  auto next = tensors.begin();
  return std::tuple<decltype(from_tensor<Args>(*next))...>{from_tensor<Args>(*next++)...};
}

template <class... Args, class F>
Callable callable_on(F f) {
  return {{parameter_type<Args>()...}, [f = std::move(f)](const Tensors& tensors) mutable {
            // The arguments outlive the results, which may be expressions that refer to them.
            auto args = from_tensors<Args...>(tensors);
            Tensors results;
            for_each_result(std::apply(f, args),
                            [&](const auto& result) { results.push_back(to_tensor(result)); });
            return results;
          }};
}

template <class Result, class... Args>
Callable deduce_callable(std::function<Result(Args...)> f) {
  return callable_on<std::remove_cvref_t<Args>...>(std::move(f));
}

template <class F>
Callable callable(F f) {
  static_assert(
      requires { std::function{f}; }, "jacfuzz needs each parameter's type spelled out, not auto");
  return deduce_callable(std::function{std::move(f)});
}

}  // namespace detail

// A function and each of its rules take numbers and dense Eigen types, and return one or a tuple.
class Differentiable : public BlackBox {
 public:
  template <class F>
  Differentiable(std::string function_name, F function) {
    name = std::move(function_name);
    value = detail::callable(std::move(function));
  }

  // rule(args..., a tangent for each float argument) gives a tangent for each float result.
  template <class F>
  [[nodiscard]] Differentiable with_jvp(F rule) const {
    Differentiable f = *this;
    f.jvp = detail::callable(std::move(rule));
    return f;
  }

  // rule(args..., a cotangent for each float result) gives one for each float argument.
  template <class F>
  [[nodiscard]] Differentiable with_vjp(F rule) const {
    Differentiable f = *this;
    f.vjp = detail::callable(std::move(rule));
    return f;
  }

  // rule(args...) gives the Jacobian, or a block of it for each float argument.
  template <class F>
  [[nodiscard]] Differentiable with_jacobian(F rule) const {
    Differentiable f = *this;
    f.jacobian = jacobian_rule(name, detail::callable(std::move(rule)));
    return f;
  }
};

// Checks one point, with respect to every float argument.
template <class... Args>
CheckResult check(const BlackBox& f, const CheckOptions& options, const Args&... args) {
  return check_tensors(f, {detail::to_tensor(args)...}, options);
}

template <class... Args>
CheckResult check(const BlackBox& f, const Args&... args) {
  return check_tensors(f, {detail::to_tensor(args)...});
}

}  // namespace jacfuzz
