// Lie groups with the interface of Sophus or manif. Include their own headers too.
#pragma once

#include <algorithm>

#include "jacfuzz/jacfuzz.h"

namespace jacfuzz {

// Where a perturbation goes: x * exp(delta) is right, and exp(delta) * x is left.
enum class Side : std::uint8_t { right, left };

namespace detail {

template <class G, class = void>
struct Lie {
  static constexpr bool is_group = false;
};

// Sophus.
template <class G>
struct Lie<
    G, std::void_t<decltype(G::num_parameters), decltype(G::exp(std::declval<const G&>().log()))>> {
  static constexpr bool is_group = true;
  static constexpr int size = G::num_parameters;
  using Vector = Eigen::Matrix<typename G::Scalar, G::DoF, 1>;

  static G exp(const Vector& v) {
    if constexpr (G::DoF == 1 && !is_dense<typename G::Tangent>) {
      return G::exp(v[0]);
    } else {
      return G::exp(v);
    }
  }
  static Vector log(const G& x) { return Vector(x.log()); }
};

// manif.
template <class G>
struct Lie<G, std::enable_if_t<G::RepSize == G::LieGroup::RepSize,
                               decltype(void(std::declval<const G&>().log()))>> {
  static constexpr bool is_group = true;
  static constexpr int size = G::RepSize;
  using Vector = Eigen::Matrix<typename G::Scalar, G::DoF, 1>;

  static G exp(const Vector& v) { return typename G::Tangent(v).exp(); }
  static Vector log(const G& x) { return x.log().coeffs(); }
};

template <class T, class = void>
inline constexpr bool is_manif_tangent = false;
template <class T>
inline constexpr bool
    is_manif_tangent<T, std::void_t<typename T::LieAlg, decltype(std::declval<const T&>().exp()),
                                    decltype(std::declval<const T&>().coeffs())>> = true;

template <class G>
void add_plus(Differentiable& f, int position, Side side) {
  if constexpr (Lie<G>::is_group) {
    f = f.with_plus(position, [side](const G& x, const typename Lie<G>::Vector& delta) -> G {
      return side == Side::right ? x * Lie<G>::exp(delta) : Lie<G>::exp(delta) * x;
    });
  }
}

template <class... Args, class F>
void add_manifolds(Differentiable& f, Side side, const F& /*function*/, TypeList<Args...> /*all*/) {
  int position = 0;
  (add_plus<Args>(f, position++, side), ...);
  using G = std::decay_t<std::invoke_result_t<F&, Args&...>>;
  if constexpr (Lie<G>::is_group) {
    f = f.with_minus([side](const G& y, const G& at) {
      return Lie<G>::log(side == Side::right ? G(at.inverse() * y) : G(y * at.inverse()));
    });
  }
}

}  // namespace detail

// A tensor holds an element's own numbers or, if it is shorter, its logarithm.
template <class G>
struct Convert<G, std::enable_if_t<detail::Lie<G>::is_group>> {
  using Lie = detail::Lie<G>;
  using Scalar = typename G::Scalar;

  static ParameterType type() { return {detail::dtype_of<Scalar>(), {Lie::size}, {}, 1, G::DoF}; }

  static G from(const Tensor& tensor) {
    const bool is_logarithm = tensor.shape.size() != Lie::size;
    typename Lie::Vector v = Lie::Vector::Zero();
    if (is_logarithm) detail::read_rows(tensor.data.data(), v);
    G x = Lie::exp(v);
    if (!is_logarithm) std::copy(tensor.data.begin(), tensor.data.end(), x.data());
    return x;
  }

  static void append(const G& x, Tensors& tensors) {
    std::copy_n(x.data(), Lie::size,
                detail::add_tensor(tensors, detail::dtype_of<Scalar>(), {Lie::size}));
  }
};

template <class T>
struct Convert<T, std::enable_if_t<detail::is_manif_tangent<T>>> {
  using Vector = typename T::DataType;

  static ParameterType type() { return Convert<Vector>::type(); }
  static T from(const Tensor& tensor) { return T(Convert<Vector>::from(tensor)); }
  static void append(const T& x, Tensors& tensors) { detail::append_dense(x.coeffs(), tensors); }
};

// Each argument that is a group moves on this side, and a result that is one is measured there.
template <class F>
Differentiable on_lie_groups(std::string name, F function, Side side = Side::right) {
  Differentiable f(std::move(name), function);
  detail::add_manifolds(f, side, function, decltype(detail::parameters_of(function))());
  return f;
}

}  // namespace jacfuzz
