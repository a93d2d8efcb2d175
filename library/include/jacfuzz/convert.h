// Between C++ values and tensors. Specialise Convert for a type of your own.
#pragma once

#include <Eigen/Core>
#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "jacfuzz/black_box.h"

namespace jacfuzz {

// Has `append(value, tensors)`. For a parameter it also has `type()`, and `from(tensor)`, which is
// given only a tensor that fits that type.
template <class T, class = void>
struct Convert;

namespace detail {

template <class T>
inline constexpr bool is_dense = std::is_base_of_v<Eigen::DenseBase<T>, T>;
template <class T, class = void>
inline constexpr bool is_sparse = false;
template <class T>
inline constexpr bool is_sparse<T, std::void_t<decltype(std::declval<const T&>().isCompressed())>> =
    true;

template <class Scalar>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<Scalar>,
                "jacfuzz takes types of double, float, integers and bool");
  if (std::is_same_v<Scalar, bool>) return DType::boolean;
  if (std::is_integral_v<Scalar>) return sizeof(Scalar) > 4 ? DType::i64 : DType::i32;
  return std::is_same_v<Scalar, float> ? DType::f32 : DType::f64;
}

// Plain loops, since each of Eigen's own assignments takes long to compile.
template <class Matrix>
void read_rows(const double* data, Matrix& x) {
  for (Eigen::Index i = 0; i < x.size(); ++i)
    x.coeffRef(i / x.cols(), i % x.cols()) = static_cast<typename Matrix::Scalar>(data[i]);
}

template <class Matrix>
void append_dense(const Matrix& x, Tensors& tensors) {
  const auto rows = static_cast<int>(x.rows());
  const auto cols = static_cast<int>(x.cols());
  double* data = add_tensor(tensors, dtype_of<typename Matrix::Scalar>(),
                            Matrix::IsVectorAtCompileTime ? Shape{rows * cols} : Shape{rows, cols});
  for (int i = 0; i < rows * cols; ++i) data[i] = static_cast<double>(x.coeff(i / cols, i % cols));
}

template <class T>
void append(const T& value, Tensors& tensors) {
  Convert<T>::append(value, tensors);
}

// Of numbers it is a vector. Of anything else it is a list of results or, as a parameter, its
// items' numbers one after another.
template <class List, int count>
struct ConvertList {
  using Item = typename List::value_type;

  static ParameterType type() {
    ParameterType type = Convert<Item>::type();
    const int length = fixed_size_of(type);
    type.item = {type};
    type.sizes = {count < 0 ? count : count * length};
    type.multiple = length;
    type.spelling = count < 0 ? "std::vector" : "std::array";
    return type;
  }

  static List from(const Tensor& tensor) {
    const ParameterType item = Convert<Item>::type();
    List list{};
    if constexpr (count < 0) list.resize(tensor.data.size() / fixed_size_of(item));
    for (std::size_t k = 0; k < list.size(); ++k) {
      if constexpr (std::is_arithmetic_v<Item>) {
        list[k] = static_cast<Item>(tensor.data[k]);
      } else {
        list[k] = Convert<Item>::from(item_of(tensor, item, k));
      }
    }
    return list;
  }

  static void append(const List& list, Tensors& tensors) {
    if constexpr (std::is_arithmetic_v<Item>) {
      double* data = add_tensor(tensors, dtype_of<Item>(), {static_cast<int>(list.size())});
      for (const Item x : list) *data++ = static_cast<double>(x);
    } else {
      for (const Item& item : list) detail::append(item, tensors);
    }
  }
};

}  // namespace detail

template <class T>
struct Convert<T, std::enable_if_t<std::is_arithmetic_v<T>>> {
  static ParameterType type() { return {detail::dtype_of<T>(), {}}; }
  static T from(const Tensor& tensor) { return static_cast<T>(tensor.data[0]); }
  static void append(T x, Tensors& tensors) {
    *detail::add_tensor(tensors, detail::dtype_of<T>(), {}) = static_cast<double>(x);
  }
};

template <class T>
struct Convert<T, std::enable_if_t<detail::is_dense<T>>> {
  static ParameterType type() {
    static_assert(Eigen::Dynamic == ParameterType::any_size);
    constexpr DType dtype = detail::dtype_of<typename T::Scalar>();
    if (T::IsVectorAtCompileTime) return {dtype, {T::SizeAtCompileTime}};
    return {dtype, {T::RowsAtCompileTime, T::ColsAtCompileTime}};
  }

  static typename T::PlainObject from(const Tensor& tensor) {
    typename T::PlainObject x;
    if constexpr (T::IsVectorAtCompileTime) {
      x.resize(tensor.shape.size());
    } else {
      x.resize(tensor.shape[0], tensor.shape[1]);
    }
    detail::read_rows(tensor.data.data(), x);
    return x;
  }

  static void append(const T& x, Tensors& tensors) { detail::append_dense(x.eval(), tensors); }
};

// A diagonal or triangular matrix, a permutation, or an expression of sparse matrices.
template <class T>
struct Convert<T, std::enable_if_t<std::is_base_of_v<Eigen::EigenBase<T>, T> &&
                                   !detail::is_dense<T> && !detail::is_sparse<T>>> {
  static void append(const T& x, Tensors& tensors) {
    using Dense = Eigen::Matrix<typename T::Scalar, T::RowsAtCompileTime, T::ColsAtCompileTime>;
    detail::append_dense(Dense(x), tensors);
  }
};

// See Linearisation.
template <class T>
struct Convert<T, std::enable_if_t<detail::is_sparse<T>>> {
  static void append(const T& x, Tensors& tensors) {
    Tensor places{DType::extended, {static_cast<int>(x.rows()), static_cast<int>(x.cols())}, {}};
    for (Eigen::Index outer = 0; outer < x.outerSize(); ++outer) {
      for (typename T::InnerIterator entry(x, outer); entry; ++entry) {
        places.data.insert(places.data.end(),
                           {static_cast<double>(entry.row()), static_cast<double>(entry.col()),
                            static_cast<double>(entry.value())});
      }
    }
    tensors.push_back(std::move(places));
  }
};

// In the order of coeffs(): x, y, z, w.
template <class Scalar, int options>
struct Convert<Eigen::Quaternion<Scalar, options>> {
  using T = Eigen::Quaternion<Scalar, options>;

  static ParameterType type() { return {detail::dtype_of<Scalar>(), {4}, "Eigen::Quaternion"}; }
  static T from(const Tensor& tensor) {
    T q;
    detail::read_rows(tensor.data.data(), q.coeffs());
    return q;
  }
  static void append(const T& q, Tensors& tensors) { detail::append_dense(q.coeffs(), tensors); }
};

// Its homogeneous matrix.
template <class Scalar, int n, int options>
struct Convert<Eigen::Transform<Scalar, n, Eigen::Isometry, options>> {
  using T = Eigen::Transform<Scalar, n, Eigen::Isometry, options>;

  static ParameterType type() {
    return {detail::dtype_of<Scalar>(), {n + 1, n + 1}, "Eigen::Isometry"};
  }
  static T from(const Tensor& tensor) {
    T pose;
    detail::read_rows(tensor.data.data(), pose.matrix());
    return pose;
  }
  static void append(const T& pose, Tensors& tensors) {
    detail::append_dense(pose.matrix(), tensors);
  }
};

template <class Item, class Allocator>
struct Convert<std::vector<Item, Allocator>>
    : detail::ConvertList<std::vector<Item, Allocator>, ParameterType::any_size> {};

template <class Item, std::size_t count>
struct Convert<std::array<Item, count>>
    : detail::ConvertList<std::array<Item, count>, static_cast<int>(count)> {};

template <class... Items>
struct Convert<std::tuple<Items...>> {
  static void append(const std::tuple<Items...>& results, Tensors& tensors) {
    std::apply([&](const auto&... result) { (detail::append(result, tensors), ...); }, results);
  }
};

template <class First, class Second>
struct Convert<std::pair<First, Second>> {
  static void append(const std::pair<First, Second>& results, Tensors& tensors) {
    detail::append(results.first, tensors);
    detail::append(results.second, tensors);
  }
};

}  // namespace jacfuzz
