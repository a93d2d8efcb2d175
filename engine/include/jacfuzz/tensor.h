// Dtypes, shapes and concrete tensors.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// The library's users may have only C++17.
#if __cplusplus >= 202002L
#include <span>
#endif

namespace jacfuzz {

// Something that the user wrote cannot be used. The message names the place and the cause.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A function refuses the values it was given, such as an index out of range.
struct DomainError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* message) {
  if (!condition) throw BadInput(message);
}

// `extended` is for an op's intermediates and never appears in a case: a double that falls back to
// MPFR where its range is too small.
enum class DType : std::uint8_t { f16, bf16, f32, f64, i32, i64, boolean, i8, u8, extended };

inline constexpr std::array float_dtypes{DType::f16, DType::bf16, DType::f32, DType::f64};

constexpr bool is_float(DType t) { return t <= DType::f64 || t == DType::extended; }
constexpr bool is_integer(DType t) { return !is_float(t) && t != DType::boolean; }

std::string_view name(DType dtype);
// Also takes NumPy's spellings, such as "float64".
std::optional<DType> parse_dtype(std::string_view text);
// The dtype that holds both. Any float outranks an integer.
DType promote(DType a, DType b);

struct FloatLimits {
  double epsilon;  // The gap between 1 and the next number.
  double min_normal;
  double max;
};
FloatLimits limits(DType dtype);

// The nearest value of a float dtype; toward zero and saturating for an integer; 0 or 1 for bool.
double round_to(DType dtype, double x);
#if __cplusplus >= 202002L
void round_to(DType dtype, std::span<double> values);
#endif

class Shape {
 public:
  static constexpr int max_rank = 15;

  Shape() = default;
  Shape(std::initializer_list<int> sizes) {
    for (const int size : sizes) push_back(size);
  }

  int rank() const { return rank_; }
  int operator[](int axis) const { return sizes_[axis]; }
  int& operator[](int axis) { return sizes_[axis]; }
  int back() const { return sizes_[rank_ - 1]; }
  const int* begin() const { return sizes_.data(); }
  const int* end() const { return sizes_.data() + rank_; }
  void push_back(int size) {
    require(rank_ < max_rank, "a tensor has too many axes");
    require(size >= 0, "a size is negative");
    sizes_[rank_++] = size;
  }

  // The number of elements, saturating at the largest int.
  int size() const {
    std::int64_t count = 1;
    for (const int size : *this) count = std::min<std::int64_t>(count * size, INT32_MAX);
    return static_cast<int>(count);
  }

  Shape with(int axis, int size) const;
  Shape inserted(int axis, int size) const;
  Shape without(int axis) const;
  // The axes in [first, last).
  Shape slice(int first, int last) const;
  friend Shape operator+(Shape a, const Shape& b) {
    for (const int size : b) a.push_back(size);
    return a;
  }
  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    for (int axis = 0; axis < a.rank_; ++axis) {
      if (a[axis] != b[axis]) return false;
    }
    return true;
  }

 private:
  std::array<int, max_rank> sizes_{};
  int rank_ = 0;
};

std::string to_string(const Shape& shape);
// NumPy's rule. Throws BadInput if the shapes do not fit.
Shape broadcast_shapes(const Shape& a, const Shape& b);
// An axis in [0, rank) from one that may count from the end. Throws BadInput if out of range.
int normalise_axis(std::int64_t axis, int rank);
// The coordinates of a row-major position.
std::vector<int> unravel(int position, const Shape& shape);

// Every dtype is stored in doubles, row-major, so an i64 is exact up to 2^53.
struct Tensor {
  DType dtype = DType::f64;
  Shape shape;
  std::vector<double> data;
};

}  // namespace jacfuzz
