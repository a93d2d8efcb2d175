// The modes' claims about a block of the Jacobian, beside estimates that are refined on demand.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "oracle/reference/reference.h"

namespace jacfuzz {

class Comparison {
 public:
  Comparison(const Reference& reference, Block block)
      : reference_(reference), subject_(reference.subject()), block_(std::move(block)) {}

  // Enters a mode's claim in the case's own dtypes.
  void enter(Mode mode, Matrix entries) { claims(mode).native = std::move(entries); }
  // Takes the cheap estimates. False if the target cannot evaluate beside the point.
  bool take_first_look();
  // The rows that this has not cleared, the likeliest to hold a fault first. If `thorough`, also
  // those with an entry that lies below its noise.
  std::vector<int> unsettled_rows(bool thorough) const;
  // Settles most steep slopes and plain kinks for far less than `refine`, if the reference can.
  void take_second_look(std::span<const int> rows);
  // Replaces these rows of the estimates with the best that can be had.
  void refine(std::span<const int> rows, bool thorough);
  // The best estimates for any directions.
  Estimates measure(const Matrix& directions, std::span<const int> outputs,
                    double longest_step = INFINITY) const;

  const Reference& reference() const { return reference_; }
  const Subject& subject() const { return subject_; }
  const Block& block() const { return block_; }
  const Estimates& estimates() const { return estimates_; }
  bool has(Mode mode) const { return claims(mode).native.has_value(); }
  bool refined(int row) const { return refined_[row] != 0; }
  const Matrix& native(Mode mode) const { return *claims(mode).native; }
  double native(Mode mode, int row, int col) const { return native(mode)(row, col); }
  // The dtype to which the native claims are good.
  DType native_dtype() const;
  // The most precise claim, the dtype to which it is good, and whether it was computed in f64.
  double working(Mode mode, int row, int col) const {
    const Claims& all = claims(mode);
    return (all.wide ? *all.wide : *all.native)(row, col);
  }
  DType working_dtype(Mode mode) const { return claims(mode).dtype; }
  bool widened(Mode mode) const { return claims(mode).wide.has_value(); }
  // Whether the mode's rules can be run without rounding, and whether they then give a finite
  // answer that is not the reference, or give the reference.
  bool has_exact_rules() const { return has_exact_rules_; }
  bool exactly_wrong(Mode mode, int row, int col) const;
  bool exactly_right(Mode mode, int row, int col) const;

  // The largest true entry in this row and column, and in the block.
  double scale(int row, int col) const { return std::max(row_scale_[row], col_scale_[col]); }
  double largest() const { return largest_; }
  // The size of the intermediates that the output of this column may hide.
  double hidden(int col) const { return hidden_size(subject_, block_.outputs[col], terms(col)); }
  // The error that the rounding of a sound formula explains, and with the user's tolerance.
  double rounding(int row, int col, DType dtype) const;
  double allowance(int row, int col, DType dtype) const;
  bool agrees(double claim, int row, int col, DType dtype) const {
    const Reading& best = estimates_(row, col).best;
    const double distance = best.distance(claim);
    return distance <= best.bound || distance <= best.bound + allowance(row, col, dtype);
  }
  bool native_agrees(Mode mode, int row, int col) const {
    return agrees(native(mode, row, col), row, col, native_dtype());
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

  Terms terms(int col) const;
  std::vector<Terms> terms_of(std::span<const int> outputs) const;
  void rescale();
  void widen(Mode mode);
  bool disputed(Mode mode, int row, int col) const;
  int urgency(int row, bool thorough, bool saturating) const;
  double smallest_in_dispute(std::span<const int> rows, bool thorough) const;
  void replace_rows(std::span<const int> rows, const Need& need);
  std::vector<int> run_rules_exactly(std::span<const int> rows, Arithmetic arithmetic);

  const Reference& reference_;
  const Subject& subject_;
  Block block_;
  std::array<Claims, 2> claims_;
  Estimates estimates_;
  std::vector<char> refined_;
  std::vector<double> row_scale_;
  std::vector<double> col_scale_;
  double largest_ = 0;
  bool has_exact_rules_ = subject_.exact() != nullptr;
};

}  // namespace jacfuzz
