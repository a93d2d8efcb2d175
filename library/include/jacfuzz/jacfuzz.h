// Checks hand-written derivatives of a function on numbers and Eigen types.
#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "jacfuzz/black_box.h"
#include "jacfuzz/convert.h"

namespace jacfuzz {
namespace detail {

template <class... Args>
struct TypeList {};

template <class Result, class... Args>
TypeList<std::decay_t<Args>...> parameters_of(Result (*)(Args...));
template <class Result, class Owner, class... Args>
TypeList<std::decay_t<Args>...> parameters_of(Result (Owner::*)(Args...));
template <class Result, class Owner, class... Args>
TypeList<std::decay_t<Args>...> parameters_of(Result (Owner::*)(Args...) const);
template <class F, class = decltype(&F::operator())>
auto parameters_of(const F&) -> decltype(parameters_of(&F::operator()));

template <class F, class = void>
inline constexpr bool has_parameters = false;
template <class F>
inline constexpr bool has_parameters<F, std::void_t<decltype(parameters_of(std::declval<F>()))>> =
    true;

// The arguments outlive the results, which may be expressions that refer to them.
template <class F, class... Values>
Tensors results_of(F& f, Values&&... values) {
  Tensors results;
  append(f(values...), results);
  return results;
}

template <class... Args, class F, std::size_t... positions>
Callable callable_on(F f, TypeList<Args...> /*parameters*/,
                     std::index_sequence<positions...> /*all*/) {
  return {{Convert<Args>::type()...}, [f = std::move(f)](const Tensors& tensors) mutable {
            return results_of(f, Convert<Args>::from(tensors[positions])...);
          }};
}

template <class... Args, class F>
Callable callable_on(F f, TypeList<Args...> parameters) {
  return callable_on(std::move(f), parameters, std::index_sequence_for<Args...>());
}

template <class F>
Callable callable(F f) {
  static_assert(has_parameters<F>, "jacfuzz needs each parameter's type spelled out, not auto");
  return callable_on(std::move(f), decltype(parameters_of(f))());
}

template <class... Args>
Tensors tensors_of(const Args&... args) {
  Tensors tensors;
  (append_argument(tensors,
                   [&] {
                     Tensors items;
                     append(args, items);
                     return items;
                   }()),
   ...);
  return tensors;
}

}  // namespace detail

// A function and each of its rules take the types that Convert knows, and return one or a tuple.
class Differentiable : public BlackBox {
 public:
  template <class F>
  Differentiable(std::string function_name, F function)
      : BlackBox(std::move(function_name), detail::callable(std::move(function))) {}
  // Such as a cost function, to give it a plus.
  explicit Differentiable(BlackBox function) : BlackBox(std::move(function)) {}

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

  // rule(args...) gives the Jacobian, or a block of it for each float argument that is not fixed.
  template <class F>
  [[nodiscard]] Differentiable with_jacobian(F rule) const {
    Differentiable f = *this;
    f.set_jacobian(detail::callable(std::move(rule)));
    return f;
  }

  // The argument at this position moves by plus(x, delta), and its derivatives are those in delta.
  // The size is needed only if delta's type does not give it.
  template <class F>
  [[nodiscard]] Differentiable with_plus(int argument, F plus,
                                         int tangent_size = ParameterType::any_size) const {
    Differentiable f = *this;
    f.set_plus(argument, detail::callable(std::move(plus)), tangent_size);
    return f;
  }

  // The result at this position is measured by minus(y, at), a tangent at `at`.
  template <class F>
  [[nodiscard]] Differentiable with_minus(int result, F minus) const {
    Differentiable f = *this;
    f.set_minus(result, detail::callable(std::move(minus)));
    return f;
  }

  template <class F>
  [[nodiscard]] Differentiable with_minus(F minus) const {
    return with_minus(0, std::move(minus));
  }
};

// Checks one point, with respect to every float argument.
template <class... Args>
CheckResult check(const BlackBox& f, const CheckOptions& options, const Args&... args) {
  return check_tensors(f, detail::tensors_of(args...), options);
}

template <class... Args>
CheckResult check(const BlackBox& f, const Args&... args) {
  return check_tensors(f, detail::tensors_of(args...));
}

}  // namespace jacfuzz
