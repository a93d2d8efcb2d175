// Kernels: the loops that compute values, written once for double and for BigFloat.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "jacfuzz/big_float.h"
#include "jacfuzz/graph.h"

namespace jacfuzz {

// One buffer of a run. A run has `lanes` independent points, each with `batch` vmapped tensors.
template <class T>
struct Buffer {
  T* data;
  int size;                    // Of one tensor.
  std::ptrdiff_t lane_stride;  // 0 if all lanes share it.

  T* at(int lane, int item) const {
    return data + lane * lane_stride + static_cast<std::ptrdiff_t>(item) * size;
  }
};

template <class T>
struct Frame {
  std::span<const Buffer<T>> in;
  Buffer<T> out;
  int lanes;
  int batch;
};

struct Kernel {
  enum class Kind : std::uint8_t {
    plain,
    saturating,  // May flatten out so far that a difference of doubles is exactly zero.
    opaque,      // Computes in doubles whatever the scalar, so MPFR is no reference for it.
    held,        // Keeps its value through a finite-difference pass.
    literal,     // Is not rounded to its dtype, like a Python number in a framework.
  };

  explicit Kernel(Kind kind = Kind::plain) : kind(kind) {}
  virtual void run(const Frame<double>& frame) const = 0;
  virtual void run(const Frame<math::BigFloat>& frame) const = 0;

  Kind kind;

 protected:
  ~Kernel() = default;
  Kernel(const Kernel&) = default;
  Kernel& operator=(const Kernel&) = default;
};

// The operands of one kernel call, flat and row-major: `in[k][i]` is element i of operand k.
template <class T>
class Operands {
 public:
  Operands(const Frame<T>& frame, int lane, int item) : frame_(frame), lane_(lane), item_(item) {}
  std::span<const T> operator[](int k) const {
    return {frame_.in[k].at(lane_, item_), static_cast<std::size_t>(frame_.in[k].size)};
  }

 private:
  const Frame<T>& frame_;
  int lane_;
  int item_;
};

namespace detail {

template <class T>
bool identical(const T& a, const T& b) {
  return a == b && math::signbit(a) == math::signbit(b);
}

template <class Body>
struct TensorKernel final : Kernel {
  TensorKernel(Body body, Kind kind) : Kernel(kind), body(std::move(body)) {}
  void run(const Frame<double>& frame) const override { loop(frame); }
  void run(const Frame<math::BigFloat>& frame) const override { loop(frame); }

  template <class T>
  void loop(const Frame<T>& frame) const {
    for (int lane = 0; lane < frame.lanes; ++lane) {
      for (int item = 0; item < frame.batch; ++item) {
        body(Operands<T>(frame, lane, item),
             std::span<T>(frame.out.at(lane, item), frame.out.size));
      }
    }
  }
  Body body;
};

template <class Scalar, std::size_t Arity>
struct ElementKernel final : Kernel {
  ElementKernel(Scalar scalar, Kind kind) : Kernel(kind), scalar(std::move(scalar)) {}
  void run(const Frame<double>& frame) const override {
    loop(frame, std::make_index_sequence<Arity>{});
  }
  void run(const Frame<math::BigFloat>& frame) const override {
    loop(frame, std::make_index_sequence<Arity>{});
  }

  template <class T, std::size_t... K>
  void loop(const Frame<T>& frame, std::index_sequence<K...> /*operands*/) const {
    const int size = frame.out.size;
    const std::array<std::ptrdiff_t, Arity> step{(frame.in[K].size == size ? 1 : 0)...};
    for (int lane = 0; lane < frame.lanes; ++lane) {
      for (int item = 0; item < frame.batch; ++item) {
        const std::array<const T*, Arity> in{frame.in[K].at(lane, item)...};
        T* out = frame.out.at(lane, item);
        if (lane > 0 && (!std::is_same_v<T, double> || kind == Kind::saturating)) {
          // Most elements of a finite-difference lane are those of the first, and costly to redo.
          const std::array<const T*, Arity> first{frame.in[K].at(0, item)...};
          const T* known = frame.out.at(0, item);
          for (int i = 0; i < size; ++i) {
            const bool same = (identical(in[K][i * step[K]], first[K][i * step[K]]) && ...);
            out[i] = same ? known[i] : T(scalar(in[K][i * step[K]]...));
          }
          continue;
        }
#if defined(__clang__)
#pragma clang loop unroll(disable) vectorize(disable)  // Tensors are too short to gain.
#endif
        for (int i = 0; i < size; ++i) out[i] = T(scalar(in[K][i * step[K]]...));
      }
    }
  }
  Scalar scalar;
};

}  // namespace detail

// A new array, which `body(in, out)` fills completely: `in` is an Operands<T> and `out` a
// std::span<T>. It has no derivative, so only the `value` of an op with rules may call this.
template <class Body>
Array compute(DType dtype, const Shape& shape, const Arrays& operands, Body body,
              Kernel::Kind kind = Kernel::Kind::plain) {
  Graph& graph = operands[0].graph();
  const Kernel* kernel = graph.keep<detail::TensorKernel<Body>>(std::move(body), kind);
  return graph.add_node(kernel, dtype, shape, operands);
}

// As `compute`, for `scalar(a, b, ...)` on operands that have the result's shape or one element.
template <std::size_t Arity, class Scalar>
Array compute_elements(DType dtype, const Shape& shape, const Arrays& operands, Scalar scalar,
                       Kernel::Kind kind = Kernel::Kind::plain) {
  Graph& graph = operands[0].graph();
  const Kernel* kernel = graph.keep<detail::ElementKernel<Scalar, Arity>>(std::move(scalar), kind);
  return graph.add_node(kernel, dtype, shape, operands);
}

}  // namespace jacfuzz
