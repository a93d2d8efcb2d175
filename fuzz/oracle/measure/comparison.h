// The modes' claims about a block of the Jacobian, beside estimates that are refined on demand.
#pragma once

#include <array>

#include "oracle/decide/tolerances.h"
#include "oracle/measure/reference.h"

namespace jacfuzz {

// A place in a block: the row is an input, and the column an output.
struct Entry {
  Mode mode;
  int row;
  int col;
};

// How an entry of a claim stands to its estimate.
enum class Fit : std::uint8_t {
  agrees,
  unknown,  // The estimate is not final, or the most precise claim is not finite.
  differs,
  nonfinite,
  low_precision_only,  // The claim differs, and the same rule with less rounding does not.
};

class Comparison {
 public:
  // How much a row is in doubt after the first look.
  enum Doubt : std::uint8_t { none, tiny_entry, blurred, not_smooth, disputed, grossly_disputed };

  Comparison(const Reference& reference, Block block);

  // Enters a mode's claim in the case's own dtypes.
  void enter(Mode mode, Matrix entries) { claims(mode).native = std::move(entries); }
  // Takes the cheap estimates. False if the target cannot evaluate beside the point.
  bool take_first_look();
  Doubt doubt(int row, Modes modes) const;
  // Replaces these rows of the estimates with the best that can be had.
  void refine(std::span<const int> rows);
  // The best estimates for any directions.
  Estimates measure(const Matrix& directions, std::span<const int> outputs) const;

  const Reference& reference() const { return reference_; }
  const Subject& subject() const { return subject_; }
  const Block& block() const { return block_; }
  const Estimates& estimates() const { return estimates_; }
  const Interval& truth(Entry e) const { return estimates_(e.row, e.col).slope; }
  bool has(Mode mode) const { return claims(mode).native.has_value(); }
  bool refined(int row) const { return refined_[row] != 0; }
  const Matrix& native(Mode mode) const { return *claims(mode).native; }
  double native(Entry e) const { return native(e.mode)(e.row, e.col); }
  // The dtype to which the native claims are good.
  DType native_dtype() const { return noise::coarser(reference_.precision(), subject_.dtype()); }
  // The most precise claim, the dtype to which it is good, and whether it was computed in f64.
  double precise(Entry e) const;
  DType precise_dtype(Mode mode) const { return claims(mode).dtype; }
  bool widened(Mode mode) const { return claims(mode).wide; }

  // For a smooth entry.
  Fit fit(Entry e) const;
  bool agrees(double claim, Entry e, DType dtype) const;
  bool is_disputed(Entry e) const;  // The most precise claim does not agree.
  bool native_agrees(Entry e) const { return agrees(native(e), e, native_dtype()); }
  // The error that the usual rounding of a sound rule explains, and with the user's tolerance.
  double rounding(Entry e, DType dtype) const;
  double allowance(Entry e, DType dtype) const;
  // The largest true slope of this input, or of this output in any input of the same argument.
  double scale(Entry e) const;
  // The argument that a row belongs to, counted as in Subject::arguments, and its largest true
  // slope.
  int argument(int row) const { return arguments_[row]; }
  double largest_of(int argument) const { return largest_magnitude(column_scales_.row(argument)); }
  double largest() const { return largest_magnitude(row_scales_); }
  bool has_slopes() const { return largest() > noise::negligible_slope(reference_.precision()); }
  // Whether, for each argument, a doubled and a zeroed claim would both have failed, or else its
  // slopes and the claims are negligible.
  bool could_refute(Mode mode) const;
  // The numbers of a mismatch.
  Witness witness(Entry e) const;

 private:
  struct Claims {
    std::optional<Matrix> native;
    std::optional<Matrix> precise;
    DType dtype = DType::f64;
    bool wide = false;
  };
  Claims& claims(Mode mode) { return claims_[static_cast<int>(mode)]; }
  const Claims& claims(Mode mode) const { return claims_[static_cast<int>(mode)]; }

  std::vector<double> terms_of(std::span<const int> outputs) const;
  void rescale();
  void widen(Mode mode);
  double smallest_in_doubt(std::span<const int> rows) const;
  void replace_rows(std::span<const int> rows, const Need& need);
  std::vector<int> run_rules_exactly(std::span<const int> rows, const Query& how);

  const Reference& reference_;
  const Subject& subject_;
  Block block_;
  std::vector<int> arguments_;
  std::array<Claims, 2> claims_;
  Estimates estimates_;
  std::vector<char> refined_;
  std::vector<double> row_scales_;
  Matrix column_scales_;  // A row for each argument.
};

// For an entry that does not fit. Measures until something explains that, or nothing is left.
Measured measure_mismatch(const Comparison& comparison, Entry entry);

}  // namespace jacfuzz
