// The function whose first derivative is being checked: a case, or a lower derivative of it.
#pragma once

#include <cmath>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "jacfuzz/random.h"
#include "oracle/decide/decide.h"
#include "oracle/decide/tolerances.h"

namespace jacfuzz {

// With more inputs or outputs than this, calls are so slow that optional checks are left out.
inline constexpr int huge_elements = 200'000;

// The positions from `first` up to `last`.
struct Range {
  int first;
  int last;

  int size() const { return last - first; }
  bool contains(int k) const { return k >= first && k < last; }
  std::span<const double> of(std::span<const double> all) const {
    return all.subspan(first, size());
  }
};

// Of one tensor among a function's flat inputs or outputs.
struct Part {
  std::string name;
  Shape shape;
  Range range;
};

// One entry of the Jacobian, and how it is asked for.
struct Partial {
  Mode mode;
  int input;
  int output;
  bool wide;
};

// The work in MPFR that proving an error may take, however little the case was granted.
inline constexpr double seconds_for_a_likely_error = 0.5;

// Makes an input follow the input `leader` of a function with fewer, as itself or as its opposite.
struct Tie {
  int leader;
  double sign = 1;
};

class Subject {
 public:
  // The case itself. Its values must be `ok`. Without the target, its constants cannot be changed.
  Subject(Function& function, const Case& c, Target* target = nullptr);

  // The derivative along one direction, which by default is random. See `status`.
  Subject derived(Mode mode) const;
  Subject derived(Mode mode, Matrix direction) const;
  // The same function times `factor`, by way of the direction of its last derivative.
  Subject with_direction_times(double factor) const;
  // The same derivative of another function, whose inputs and results are laid out alike, and
  // whose constants are those of `c`.
  Subject on(Function& function, const Case& c) const;
  // The case itself, at this point.
  Subject underived() const;
  // The same function at another point, which is rounded to the inputs' dtypes. See `status`.
  Subject moved(std::span<const double> point) const;
  // Moved a little in all inputs, so that ties break. Empty if that leaves the domain.
  std::optional<Subject> neighbour(int purpose) const;
  // With each element of the float constants changed. Empty if none changes, or if that is refused.
  std::optional<Subject> with_constants(const std::function<double(double)>& change) const;
  // With every float input near 1 in magnitude. Empty if they all are, or if that is refused.
  std::optional<Subject> with_inputs_near_one() const;
  // The same function of fewer inputs, given a tie for each of the present ones. The leaders count
  // from 0, and the point must already keep the ties. The result is not derived any further.
  Subject tied(std::vector<Tie> ties) const;

  // Of the plain call at the point.
  Status status() const { return status_; }
  const Case& source() const { return *case_; }
  const Tolerance& tolerance() const { return case_->tolerance; }
  const Values& results() const { return function_->values(); }
  // Whether it is so large that optional checks are left out.
  bool is_huge() const { return std::max(inputs(), outputs()) > huge_elements; }
  ExactFunction* exact() const { return function_->exact(); }
  int order() const { return static_cast<int>(levels_.size()) + 1; }
  Nesting nesting(Mode outer) const;
  int inputs() const { return point_.cols; }
  int outputs() const { return static_cast<int>(value_.size()); }
  std::span<const double> point() const { return point_.data; }
  std::span<const double> value() const { return value_; }
  DType input_dtype(int j) const { return input_dtypes_[j]; }
  // The differentiated tensors that are not empty. With ties, they count as one.
  std::vector<Part> arguments() const;
  std::vector<Part> output_parts() const;
  std::vector<Part> answer_parts(Mode m) const {
    return m == Mode::reverse ? arguments() : output_parts();
  }
  bool is_moved() const { return moved_; }  // From the case's own point.
  bool has_ties() const { return !ties_.empty(); }
  // The positions in the case's point that move with input j.
  std::vector<int> followers(int j) const;
  // The least precise float dtype that the case shows.
  DType dtype() const { return dtype_; }
  // What all those dtypes can hold.
  const FloatLimits& range() const { return range_; }
  bool is_low_precision() const { return dtype_ != DType::f64; }
  // The finite, non-zero magnitudes among all float inputs and 1.
  double smallest_input() const { return smallest_input_; }
  double largest_input() const { return largest_input_; }
  bool is_ordinary() const {
    return noise::is_ordinary(smallest_input_) && noise::is_ordinary(largest_input_);
  }
  bool finite_inputs() const { return finite_inputs_; }
  bool is_finite() const { return finite_inputs_ && all_finite(value_); }
  // A stream that follows from the case, and differs with `purpose`.
  Random random(int purpose) const;
  // Entries from 0.5 to 1.5 of either sign, exact in their dtypes; 0 for an input that is held.
  Matrix random_directions(Mode mode, int rows, Random& random) const;
  // Random directions in which each input moves in proportion to its size.
  Matrix proportional_directions(int count, int purpose) const;
  // Two points for each direction: so far along it, and as far against it.
  Matrix ring(const Matrix& directions, double radius) const;

  Answer values_at(const Matrix& points, bool wide) const { return ask(points, {.wide = wide}); }
  // As `values_at`, for a finite-difference pass around the first point.
  Answer values_around(const Matrix& points, bool wide) const;
  // `how` gives all of the query but its points and levels.
  Answer derivative(Mode mode, const Matrix& directions, const Query& how = {}) const {
    return derivative_at(point_, mode, directions, how);
  }
  Answer derivative_at(const Matrix& points, Mode mode, const Matrix& directions,
                       const Query& how) const;
  // These need `exact()`.
  ExactFunction::Scale scale() const;
  ExactFunction::Slopes slopes(const Matrix& directions, int bits, int step_bits) const;

  // Whether the target sees an overflow when it takes this derivative, and none in the plain call.
  bool overflows_in(const Partial& partial) const;

  // The largest difference between the values of identical calls, here and beside the point.
  double spread_between_calls() const;
  // Whether that is more than noise in the last digits.
  bool is_random() const;
  // Whether two computations of this function's values differ. Products of inputs may cancel.
  bool values_differ(std::span<const double> a, std::span<const double> b, DType dtype) const;

 private:
  using Levels = std::array<Level, max_order + 1>;
  // Completes a query with this subject's levels. It refers to `levels` and `storage`.
  Query complete(Query how, const Matrix& points, Levels& levels, Matrix& storage) const;
  Answer ask(const Matrix& points, const Query& how) const;
  void include(DType dtype);
  void include_named(const std::vector<Step>& program);
  void measure_inputs();
  void evaluate();
  // Rows over the inputs as rows over the case's point. `storage` is used only with ties.
  const Matrix& spread(const Matrix& rows, Matrix& storage) const;

  Function* function_;
  const Case* case_;
  Target* target_;
  std::shared_ptr<void> owned_;  // The case and the function, if they were made for this subject.
  std::vector<std::pair<Mode, Matrix>> levels_;
  std::vector<Tie> ties_;
  Matrix point_;
  std::vector<double> value_;
  std::vector<DType> input_dtypes_;
  std::vector<DType> output_dtypes_;
  DType dtype_ = DType::f64;
  FloatLimits range_ = limits(DType::f64);
  Status status_ = Status::ok;
  double smallest_input_ = 1;
  double largest_input_ = 1;
  bool finite_inputs_ = true;
  bool moved_ = false;
  mutable std::optional<double> spread_between_calls_;
};

inline bool usable(const Answer& answer) {
  return answer.status == Status::ok && !answer.misshapen;
}

// A magnitude from 0.5 to 2, with the sign of x and in the same order. Zero stays.
inline double moderate(double x) {
  return x == 0 || !std::isfinite(x)
             ? x
             : std::copysign(std::exp2(std::atan(std::log2(std::abs(x))) / 1.6), x);
}

// The point moved a little, by different amounts so that ties break.
std::vector<double> beside(std::span<const double> point, DType dtype, Random random);

}  // namespace jacfuzz
