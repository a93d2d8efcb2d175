#include "jacfuzz/tensor.h"

#include <bit>
#include <cfloat>
#include <cmath>

namespace jacfuzz {
namespace {

constexpr std::array<std::string_view, 10> dtype_names{"f16", "bf16", "f32", "f64", "i32",
                                                       "i64", "bool", "i8",  "u8",  "extended"};

constexpr FloatLimits f16_limits{0x1p-10, 0x1p-14, 65504};
constexpr FloatLimits bf16_limits{0x1p-7, 0x1p-126, 0x1.fep127};

// Adding and subtracting a number whose last bit is the target's makes the hardware round.
double round_to_half(const FloatLimits& format, double x) {
  if (!(std::abs(x) < 2 * format.max)) return x * HUGE_VAL;
  constexpr std::uint64_t exponent_mask = std::uint64_t{0x7ff} << 52U;
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & exponent_mask);
  const double shifter = std::max(binade, format.min_normal) * format.epsilon * 0x1.8p52;
  const double rounded = std::abs((x + shifter) - shifter);
  return std::copysign(rounded > format.max ? HUGE_VAL : rounded, x);
}

double round_to_integer(double x, double low, double high) {
  return std::isnan(x) ? 0 : std::clamp(std::trunc(x), low, high) + 0.0;
}

}  // namespace

std::string_view name(DType dtype) { return dtype_names[static_cast<int>(dtype)]; }

std::optional<DType> parse_dtype(std::string_view text) {
  constexpr std::array<std::string_view, 9> long_names{
      "float16", "bfloat16", "float32", "float64", "int32", "int64", "boolean", "int8", "uint8"};
  for (std::size_t i = 0; i < long_names.size(); ++i) {
    if (text == dtype_names[i] || text == long_names[i]) return static_cast<DType>(i);
  }
  if (text == "half") return DType::f16;
  if (text == "double") return DType::f64;
  return std::nullopt;
}

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (a == DType::boolean || b == DType::boolean) return a == DType::boolean ? b : a;
  if (is_integer(a)) return a == DType::i64 || b == DType::i64 ? DType::i64 : DType::i32;
  const DType wider = std::max(a, b);
  return wider == DType::bf16 ? DType::f32 : wider;  // Neither half format holds the other.
}

FloatLimits limits(DType dtype) {
  switch (dtype) {
    case DType::f16:
      return f16_limits;
    case DType::bf16:
      return bf16_limits;
    case DType::f32:
      return {FLT_EPSILON, FLT_MIN, FLT_MAX};
    default:
      return {DBL_EPSILON, DBL_MIN, DBL_MAX};
  }
}

double round_to(DType dtype, double x) {
  switch (dtype) {
    case DType::f16:
      return round_to_half(f16_limits, x);
    case DType::bf16:
      return round_to_half(bf16_limits, x);
    case DType::f32:
      return static_cast<float>(x);
    case DType::i8:
      return round_to_integer(x, INT8_MIN, INT8_MAX);
    case DType::u8:
      return round_to_integer(x, 0, UINT8_MAX);
    case DType::i32:
      return round_to_integer(x, INT32_MIN, INT32_MAX);
    case DType::i64:
      return round_to_integer(x, -0x1p53, 0x1p53);
    case DType::boolean:
      return x != 0 ? 1 : 0;
    default:
      return x;
  }
}

void round_to(DType dtype, std::span<double> values) {
  if (dtype == DType::f64 || dtype == DType::extended) return;
  if (dtype == DType::f32) {
    for (double& value : values) value = static_cast<float>(value);
  } else {
    for (double& value : values) value = round_to(dtype, value);
  }
}

Shape Shape::with(int axis, int size) const {
  require(size >= 0, "a size is negative");
  Shape shape = *this;
  shape[axis] = size;
  return shape;
}

Shape Shape::inserted(int axis, int size) const {
  return slice(0, axis) + Shape{size} + slice(axis, rank_);
}

Shape Shape::without(int axis) const { return slice(0, axis) + slice(axis + 1, rank_); }

Shape Shape::slice(int first, int last) const {
  Shape shape;
  for (int axis = first; axis < last; ++axis) shape.push_back(sizes_[axis]);
  return shape;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const int size : shape) text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  return text + "]";
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  const int offset = result.rank() - shorter.rank();
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int& size = result[offset + axis];
    if (size == 1) size = shorter[axis];
    if (size != shorter[axis] && shorter[axis] != 1) {
      throw BadInput("shapes " + to_string(a) + " and " + to_string(b) + " do not broadcast");
    }
  }
  return result;
}

int normalise_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw BadInput("axis " + std::to_string(axis) + " is out of range for rank " +
                   std::to_string(rank));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> unravel(int position, const Shape& shape) {
  std::vector<int> index(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

}  // namespace jacfuzz
