// Checks an objective as optimisers take it: `double f(const Vector& x, Vector& gradient)`.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "jacfuzz/jacfuzz.h"

namespace jacfuzz {
namespace detail {

// It holds NaN, so an element shows if it is added to or left alone.
template <class Buffer>
auto buffer(const Shape& shape) {
  return Convert<Buffer>::from(full_of_nan(Convert<Buffer>::type().dtype, shape));
}

// The value, then the gradient, and then the Hessian if the function has a parameter for it.
template <class F, class X, class Gradient, class... Hessian>
Callable all_of_an_objective(F f, TypeList<X, Gradient, Hessian...> /*parameters*/) {
  static_assert(sizeof...(Hessian) <= 1 && !(std::is_pointer_v<Hessian> || ...),
                "an objective takes x, the gradient and perhaps the Hessian; bind the rest");
  return {{Convert<X>::type()}, [f = std::move(f)](const Tensors& args) mutable {
            const int size = args[0].shape.size();
            const auto run = [&](auto&& x, auto&&... buffers) {
              Tensors results;
              append(f(x, buffers...), results);
              (append(buffers, results), ...);
              return results;
            };
            return run(Convert<X>::from(args[0]), buffer<Gradient>(args[0].shape),
                       buffer<Hessian>({size, size})...);
          }};
}

template <class H, class X>
Callable hessian_of(H hessian, TypeList<X> /*parameters*/) {
  return callable(std::move(hessian));
}

template <class H, class X, class Hessian>
Callable hessian_of(H hessian, TypeList<X, Hessian> /*parameters*/) {
  return {{Convert<X>::type()}, [hessian = std::move(hessian)](const Tensors& args) mutable {
            const int size = args[0].shape.size();
            auto x = Convert<X>::from(args[0]);
            auto matrix = buffer<Hessian>({size, size});
            hessian(x, matrix);
            return tensors_of(matrix);
          }};
}

template <class... Parameters>
constexpr int count_of(TypeList<Parameters...> /*parameters*/) {
  return sizeof...(Parameters);
}

}  // namespace detail

// The part of a Hessian that is given.
enum class Triangle : std::uint8_t { both, lower, upper };

class Objective : public BlackBox {
 public:
  // f(x, gradient) or f(x, gradient, hessian) returns the value and fills the others.
  template <class F>
  Objective(std::string function_name, F f, Triangle triangle = Triangle::both) {
    using Parameters = decltype(detail::parameters_of(f));
    set_objective(std::move(function_name),
                  detail::all_of_an_objective(std::move(f), Parameters()));
    if (detail::count_of(Parameters()) > 2) set_hessian({}, triangle, true);
  }

  // hessian(x) returns a dense or sparse matrix, or hessian(x, matrix) fills a dense one.
  template <class H>
  [[nodiscard]] Objective with_hessian(H hessian, Triangle triangle = Triangle::both) const {
    using Parameters = decltype(detail::parameters_of(hessian));
    Objective f = *this;
    f.set_hessian(detail::hessian_of(std::move(hessian), Parameters()), triangle,
                  detail::count_of(Parameters()) > 1);
    return f;
  }

 private:
  void set_objective(std::string function_name, Callable all);
  // Without a rule, the Hessian is the objective's own third result.
  void set_hessian(Callable rule, Triangle triangle, bool is_filled);

  Callable all_;
};

}  // namespace jacfuzz
