// The function whose first derivative is being checked: a case, or a lower derivative of it.
#pragma once

#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "jacfuzz/random.h"
#include "oracle/verdict.h"

namespace jacfuzz {

// How a target is asked to compute.
struct Arithmetic {
  bool wide = false;
  int bits = 0;
  bool batched = false;
  const Convention* convention = nullptr;
  const Noise* noise = nullptr;
};

// The positions from `first` up to `last`.
struct Range {
  int first;
  int last;

  int size() const { return last - first; }
};

// Makes an input follow the input `leader` of a function with fewer, as itself or as its opposite.
struct Tie {
  int leader;
  double sign = 1;
};

class Subject {
 public:
  // The case itself. Its values must be `ok`.
  Subject(Function& function, const Case& c);

  // The derivative along one seed, which by default is random. See `status`.
  Subject derived(Mode mode) const;
  Subject derived(Mode mode, Matrix seed) const;
  // The same derivative of another function, whose inputs and results are laid out alike, and
  // whose constants are those of `c`.
  Subject on(Function& function, const Case& c) const;
  // The case itself, at this point.
  Subject underived() const;
  // The same function at another point, which is rounded to the inputs' dtypes. See `status`.
  Subject moved(std::span<const double> point) const;
  // The same function of fewer inputs, given a tie for each of the present ones. The leaders count
  // from 0, and the point must already keep the ties. The result is not derived any further.
  Subject tied(std::vector<Tie> ties) const;

  // Of the plain call at the point.
  Status status() const { return status_; }
  const Case& source() const { return *case_; }
  const Values& results() const { return function_->values(); }
  // So large that every further call counts.
  bool is_huge() const { return std::max(inputs(), outputs()) > 200'000; }
  ExactFunction* exact() const { return function_->exact(); }
  int order() const { return static_cast<int>(levels_.size()) + 1; }
  Nesting nesting(Mode outer) const;
  int inputs() const { return point_.cols; }
  int outputs() const { return static_cast<int>(value_.size()); }
  std::span<const double> point() const { return point_.data; }
  std::span<const double> value() const { return value_; }
  DType input_dtype(int j) const { return input_dtypes_[j]; }
  // The inputs that belong to each differentiated tensor.
  std::vector<Range> tensors() const;
  bool has_ties() const { return !ties_.empty(); }
  // The positions in the case's point that move with input j.
  std::vector<int> followers(int j) const;
  // The narrowest float dtype that the case shows.
  DType dtype() const { return dtype_; }
  // What all those dtypes can hold.
  const FloatLimits& range() const { return range_; }
  bool narrow() const { return dtype_ != DType::f64; }
  // The finite, non-zero magnitudes among all float inputs and 1.
  double smallest_input() const { return smallest_input_; }
  double largest_input() const { return largest_input_; }
  bool finite_inputs() const { return finite_inputs_; }
  // A stream that follows from the case, and differs with `purpose`.
  Random random(int purpose) const;
  // Entries from 0.5 to 1.5 of either sign, exact in their dtypes; 0 for an input that is held.
  Matrix random_seeds(Mode mode, int rows, Random& random) const;
  // Random directions in which each input moves in proportion to its size.
  Matrix proportional_directions(int count, int purpose) const;

  Answer values_at(const Matrix& points, bool wide) const;
  // As `values_at`, for a finite-difference pass around the first point.
  Answer values_around(const Matrix& points, bool wide) const;
  Answer derivative(Mode mode, const Matrix& seeds, Arithmetic arithmetic = {}) const {
    return derivative_at(point_, mode, seeds, arithmetic);
  }
  Answer derivative_at(const Matrix& points, Mode mode, const Matrix& seeds,
                       Arithmetic arithmetic) const;
  // These need `exact()`.
  ExactFunction::Scale scale() const;
  ExactFunction::Slopes slopes(const Matrix& directions, int bits, int step_bits) const;

  // Whether so many more plain calls, here and beside the point, give the same values but for their
  // last bits.
  bool repeatable(int calls) const;

 private:
  using Levels = std::array<Level, max_order + 1>;
  Query query(const Matrix& points, Levels& levels) const;
  void include(DType dtype);
  void include_named(const std::vector<Step>& program);
  void measure_inputs();
  void evaluate();
  // Rows over the inputs as rows over the case's point. `storage` is used only with ties.
  const Matrix& spread(const Matrix& rows, Matrix& storage) const;

  Function* function_;
  const Case* case_;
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
  mutable int repeats_ = 0;  // That gave the same value.
};

inline bool all_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
}

// Of the finite values.
inline double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double x : values)
    largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  return largest;
}

// The point moved a little in these inputs, or in all, by different amounts so that ties break.
std::vector<double> beside(std::span<const double> point, DType dtype, Random random,
                           std::span<const int> inputs = {});

inline Matrix repeated(std::span<const double> row, int times) {
  Matrix rows(times, static_cast<int>(row.size()));
  for (int k = 0; k < times; ++k) std::ranges::copy(row, rows.row(k).begin());
  return rows;
}

}  // namespace jacfuzz
