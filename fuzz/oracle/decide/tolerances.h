// The tolerances that several parts of the oracle share, each with its reason.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "jacfuzz/tensor.h"

namespace jacfuzz::noise {

// The values that models and geometry really have, besides 0.
inline constexpr double smallest_ordinary = 1e-6;
inline constexpr double largest_ordinary = 1e4;
inline bool is_ordinary(double x) {
  return x == 0 || (std::abs(x) >= smallest_ordinary && std::abs(x) <= largest_ordinary);
}
// A little inside the limits, so that it stays ordinary in any dtype and under a perturbation.
inline double nearest_ordinary(double x) {
  const double size = std::clamp(std::abs(x), 2 * smallest_ordinary, 0.9 * largest_ordinary);
  return is_ordinary(x) ? x : std::copysign(size, x);
}
// A derivative fits a dtype if a few such terms can still be added up.
inline double largest_fitting(const FloatLimits& range) { return range.max / 16; }

inline double epsilon(DType dtype) {
  return dtype == DType::f64 ? DBL_EPSILON : limits(dtype).epsilon;
}
inline DType coarser(DType a, DType b) { return epsilon(a) > epsilon(b) ? a : b; }
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

// The relative error that rounding explains in a well-conditioned derivative. Kernels in f64 are
// often good to single precision only, and a half-precision rule rounds a dozen times.
constexpr double resolution(DType dtype) {
  if (is_half(dtype)) return dtype == DType::bf16 ? 0.08 : 0.02;
  return dtype == DType::f32 ? 1e-3 : 1e-6;
}
// The rounding error of an entry that is summed with terms of size 1, for each order of derivative.
inline double inherited(DType dtype) { return (is_half(dtype) ? 8 : 16) * epsilon(dtype); }
// The same for a kernel that takes f64 and is only good to single precision.
inline constexpr double single_precision = 4e-7;
// What terms of size 1 leave behind in f64 if they cancel to zero.
inline constexpr double cancelled = 1e-10;
// A slope that nothing at this precision could tell from zero, on values of size 1.
constexpr double negligible_slope(DType precision) {
  return precision == DType::f64 ? 1e-7 : (precision == DType::f32 ? 1e-4 : 1e-3);
}

// A few samples underestimate a spread, so a measured bound is so many times what they show.
inline constexpr double margin = 3;
// An error is gross if it is at least this share of the entries around it.
inline constexpr double gross = 0.25;
// Rounding that changes less than this share is not worth a warning.
inline constexpr double slight = 1e-2;
// Two ways to run a sound rule in f64 differ by less than this share. Another order of summing adds
// `of_reordering` times the size of the terms.
inline constexpr double between_rules = 1e-4;
inline constexpr double of_reordering = 1e-12;

// A comparison is sharp if all that it accepts lies within this share of the slope, so that neither
// double the slope nor zero would pass.
inline constexpr double sharp = 0.38;
// So large a share of a tensor's inputs, or of the outputs, may have estimates that are not sharp.
inline constexpr double imprecise_share = 0.25;

// The roundings of a value that a difference allows for.
inline constexpr double roundings_of_a_value = 4;
// Jumps of these shares of a value are the rounding of f32, and of a half-precision dtype. Smaller
// ones are noise in f64, and larger ones are the function's own.
inline constexpr double least_single_jump = 0x1p-32;
inline constexpr double least_half_jump = 0x1p-17;
inline constexpr double largest_rounding_jump = 0x1p-6;
// Far enough to break ties and leave a singular point, and near enough to keep a fault.
inline double neighbour_distance(DType dtype) { return std::max(0x1p-10, 4 * epsilon(dtype)); }

}  // namespace jacfuzz::noise
