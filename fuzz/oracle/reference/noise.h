// The noise model: every tolerance of the oracle, with its reason. Steps are chosen where they are
// taken; what counts as agreement is decided here.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "jacfuzz/tensor.h"

namespace jacfuzz {

class Subject;

namespace noise {

// ---- Magnitudes

// The values that models and geometry really have, besides 0.
inline constexpr double smallest_ordinary = 1e-6;
inline constexpr double largest_ordinary = 1e4;
inline bool is_ordinary(double x) {
  return x == 0 || (std::abs(x) >= smallest_ordinary && std::abs(x) <= largest_ordinary);
}
// A little inside the limits, so that it stays ordinary in any dtype and under a nudge.
inline double nearest_ordinary(double x) {
  return is_ordinary(x)
             ? x
             : std::copysign(std::clamp(std::abs(x), 2 * smallest_ordinary, 0.9 * largest_ordinary),
                             x);
}
// Whether every float input is.
bool is_ordinary(const Subject& subject);
// Whether the inputs are so large or small that a few products could leave the dtype's range.
bool strains_the_range(const Subject& subject, DType dtype);
// Beyond this, or far below 1, functions saturate and a first mismatch is likelier rounding.
inline constexpr double largest_unsaturated = 30;
inline constexpr double smallest_unsaturated = 1e-4;
// A derivative fits a dtype if a few such terms can still be added up.
inline double largest_fitting(const FloatLimits& range) { return range.max / 16; }

// ---- A sound rule

inline double epsilon(DType dtype) {
  return dtype == DType::f64 ? DBL_EPSILON : limits(dtype).epsilon;
}
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

// The relative error that rounding explains in a well-conditioned derivative. Kernels in f64 are
// often good to single precision only, and a half-precision rule rounds a dozen times.
constexpr double resolution(DType dtype) {
  switch (dtype) {
    case DType::bf16:
      return 0.08;
    case DType::f16:
      return 0.02;
    case DType::f32:
      return 1e-3;
    default:
      return 1e-6;
  }
}
// What an entry inherits from terms of size 1 that it is summed with, at one order.
inline double inherited(DType dtype) { return (is_half(dtype) ? 8 : 16) * epsilon(dtype); }
// What terms that cancel to zero leave behind, whose size the Jacobian does not show.
inline constexpr double cancelled = 1e-10;
// The same for a kernel that is good to single precision, relative to its terms.
inline constexpr double single_precision = 4e-7;
// An error within so many allowances is no worse than a loss of precision.
constexpr double allowances_of_a_warning(DType dtype) { return is_half(dtype) ? 1.5 : 4; }
// The roundings that a right formula may pile up on its largest term.
inline constexpr double roundings = 64;
// The error of a right formula whose terms are as large as the case suggests that they could be.
double of_large_terms(const Subject& subject, DType dtype, double terms);
// A smaller error that a narrow case shows only in f64 is none to its user, and may be a solver's.
inline constexpr double only_in_f64 = 5e-5;
// An error of this share of the entries around it changes what a gradient says.
inline constexpr double gross = 0.25;
// One below this share could be the noise of an ill-conditioned rule.
inline constexpr double slight = 1e-2;
// Rounding does not turn a well-measured slope into its opposite to within this.
inline constexpr double exact_opposite = 1e-4;

// ---- Values

// Between two calls on one input, whose sums may run in another order.
inline double between_calls(DType dtype, double size) { return 8 * epsilon(dtype) * size; }
// Between two ways to compute a value, whose products of inputs may cancel.
inline double between_computations(DType dtype, double size, double largest_input) {
  return resolution(dtype) * size + roundings * epsilon(dtype) * largest_input * largest_input;
}
// Far enough to break ties and leave a singular point, and near enough to keep a fault.
inline double neighbour_distance(DType dtype) { return std::max(0x1p-10, 4 * epsilon(dtype)); }

// ---- One central difference

// The roundings of a value that a difference allows for.
inline constexpr double roundings_of_a_value = 4;
// Where the slopes of the two sides differ by less than this share, the function is straight, and
// its central slope is off by less than this share of their gap.
inline constexpr double straight = 1e-3;
// The gap that a curvature of ordinary size opens, for a step of 1.
inline constexpr double ordinary_bend = 8;
// A difference is as good as a refined one if its error is below this share of the slopes.
inline constexpr double clear = 1e-5;
// An entry whose error exceeds this share of the slopes is worth refining.
inline constexpr double noticeable = 1e-4;
// What truncation leaves of a slope, at best, in doubles and relative to the slope.
inline constexpr double truncation = 1e-9;
// Two sides, or two steps, whose slopes agree to this share show the same slope.
inline constexpr double same_slope = 2e-7;

// ---- A ladder of steps

// A ladder's bound is a typical error. So many of them acquit.
inline constexpr double bounds_that_acquit = 3;
// A reading is missed if the error is so many times what would have acquitted.
inline constexpr double margin = 3;
// A change of so many times the expected one is no rounding.
inline constexpr double clear_of_rounding = 100;
// Values that stray from a line by so many of their roundings are jagged.
inline constexpr double jagged = 8;
// Slopes have settled if their bound is below this share of them.
inline constexpr double settled = 1e-2;
// Structure hides below a coarse grid of floats: at inputs above `coarse_input`, only a step below
// `informative_step` can convict.
inline constexpr double coarse_input = 1024;
inline constexpr double informative_step = 0x1p-10;
// Where floats lie further apart than this, equal values do not show that a function is flat.
inline constexpr double widest_telling_grid = 0.5;

// ---- Rounding inside a function

// Jumps of these shares of a value are the rounding of f32, and of a half-precision dtype. Smaller
// ones are left to the ladder, and larger ones are the function's own.
inline constexpr double least_single_jump = 0x1p-32;
inline constexpr double least_half_jump = 0x1p-17;
inline constexpr double largest_rounding_jump = 0x1p-6;

// ---- What a pass needs

// An entry is sharp if all that it accepts lies within this share of it, so that neither its double
// nor zero would pass.
inline constexpr double sharp = 0.38;
// The share of a tensor's inputs, or of the outputs, that may be blurred.
inline constexpr double blurred_share = 0.25;
// A slope that nothing at this precision could tell from zero, on values of size 1.
constexpr double negligible_slope(DType precision) {
  return precision == DType::f64 ? 1e-7 : (precision == DType::f32 ? 1e-4 : 1e-3);
}

// ---- Other seeds

// A rule is not linear if it is off by this share: in MPFR, or in a black box that may round to
// half precision inside.
constexpr double nonlinear(bool exact) { return exact ? 1e-6 : 0.05; }
// What is left of a sum in MPFR, whose rules have constants in doubles.
inline constexpr double of_exact_rules = 1e-14;
// Two ways to run a rule in f64 differ by more than this share only if one is wrong, and by no more
// than `of_reordering` for each unit of their terms.
inline constexpr double between_rules = 1e-4;
inline constexpr double of_reordering = 1e-12;

// ---- A kernel beside a given reference

// What one op of a kernel may be off by. In f32 that is far above one rounding, since kernels use
// fast approximations and long sums, and one for f64 may compute in f32.
constexpr double kernel_unit(DType dtype) {
  if (is_half(dtype)) return dtype == DType::bf16 ? 0x1p-8 : 0x1p-11;
  return dtype == DType::f32 ? 0x1p-16 : 0x1p-20;
}
// The reference is shaken so many times as hard, and its deviations scaled back, so that near ties
// come to light.
inline constexpr double kernel_noise_boost = 4;
// An entry may be off by so many times the spread that this gives, and by `least_kernel_error`.
inline constexpr double kernel_spreads = 10;
inline constexpr double least_kernel_error = 1e-30;

// ---- Second differences

// Their noise on values of size 1, the share by which two of them may differ, and the share and
// floor by which a mode must miss them.
inline constexpr double of_curvature = 1e-7;
inline constexpr double same_curvature = 1e-4;
inline constexpr double wrong_curvature = 0.02;
inline constexpr double least_wrong_curvature = 1e-3;

}  // namespace noise
}  // namespace jacfuzz
