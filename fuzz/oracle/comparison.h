// The modes' claims about a block of the Jacobian, beside a reference that is refined on demand.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "oracle/reference.h"

namespace jacfuzz {

// The work in MPFR that proving an error may take, however little a first look was granted.
constexpr double seconds_for_a_likely_error(bool thorough) { return thorough ? 1.5 : 0.1; }

class Comparison {
 public:
  Comparison(const Subject& subject, Block block) : subject_(subject), block_(std::move(block)) {}

  // Enters a mode's claim in the case's own dtypes.
  void enter(Mode mode, Matrix entries) { claims(mode).native = std::move(entries); }
  // Takes the cheap reference. False if the target cannot evaluate beside the point.
  bool take_differences();
  // The rows that this has not cleared, the likeliest to hold a fault first. If `thorough`, also
  // those with an entry that lies below its noise.
  std::vector<int> unsettled_rows(bool thorough) const;
  // Tries a finer central difference on these rows, which settles most steep slopes and plain kinks
  // for far less than `refine`.
  void retake(std::span<const int> rows);
  // Replaces these rows of the reference with the best that can be had.
  void refine(std::span<const int> rows, bool thorough);
  // Replaces two rows, in the claims and the reference, with the derivative along both inputs.
  void join(int row, int other);
  // The best reference for any directions.
  Reference measure(const Matrix& directions, std::span<const int> outputs) const;

  const Subject& subject() const { return subject_; }
  const Block& block() const { return block_; }
  const Reference& reference() const { return reference_; }
  bool has(Mode mode) const { return claims(mode).native.has_value(); }
  bool refined(int row) const { return refined_[row] != 0; }
  // Whether the target could compute in f64, and the dtype that it was judged in.
  bool wide() const { return wide_; }
  DType working_dtype(Mode mode) const { return claims(mode).dtype; }
  const Matrix& native(Mode mode) const { return *claims(mode).native; }
  double native(Mode mode, int row, int col) const { return native(mode)(row, col); }
  // The claim in the working dtype.
  double working(Mode mode, int row, int col) const {
    const Claims& all = claims(mode);
    return (all.wide ? *all.wide : *all.native)(row, col);
  }
  // Whether the mode's rules, run in MPFR, give a finite answer that is not the reference.
  bool exactly_wrong(Mode mode, int row, int col) const;
  // Whether they were run there, and give the reference.
  bool exactly_right(Mode mode, int row, int col) const;

  // The largest true entry in this row and column.
  double scale(int row, int col) const { return std::max(row_scale_[row], col_scale_[col]); }
  // The size of the intermediates that an output may hide.
  double hidden(int output) const;
  // The error that the user's tolerance and the rounding of a sound formula explain.
  double allowance(int row, int col, DType dtype) const;
  bool agrees(double claim, int row, int col, DType dtype) const {
    const Reading& best = reference_(row, col).best;
    const double distance = best.distance(claim);
    return distance <= best.bound || distance <= best.bound + allowance(row, col, dtype);
  }

 private:
  struct Claims {
    std::optional<Matrix> native;
    std::optional<Matrix> wide;   // Only taken where the native claim is not as good as f64.
    std::optional<Matrix> exact;  // NaN where it was not taken.
    DType dtype = DType::f64;
  };
  Claims& claims(Mode mode) { return claims_[static_cast<int>(mode)]; }
  const Claims& claims(Mode mode) const { return claims_[static_cast<int>(mode)]; }

  void rescale();
  void widen(Mode mode);
  bool disputed(Mode mode, int row, int col) const;
  int urgency(int row, bool thorough, bool saturating) const;
  double smallest_in_dispute(std::span<const int> rows, bool thorough) const;
  Matrix directions(std::span<const int> rows) const;
  void refine_exactly(std::vector<int> rows, bool thorough);
  std::vector<int> run_rules_exactly(std::span<const int> rows, int bits);
  const ExactFunction::Scale& exact_scale() const;

  const Subject& subject_;
  Block block_;
  std::array<Claims, 2> claims_;
  Reference reference_;
  std::vector<char> refined_;
  std::vector<double> row_scale_;
  std::vector<double> col_scale_;
  double largest_ = 0;
  bool wide_ = true;
  mutable std::optional<ExactFunction::Scale> exact_scale_;
};

}  // namespace jacfuzz
