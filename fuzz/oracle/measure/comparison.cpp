#include "oracle/measure/comparison.h"

#include "jacfuzz/big_float.h"

namespace jacfuzz {
namespace {

// An estimate is worth refining if its radius exceeds this share of the slopes.
constexpr double noticeable = 1e-4;
// A smaller error that shows only in f64 does not affect a low-precision case, and may come from a
// solver's tolerance.
constexpr double only_in_f64 = 5e-5;

}  // namespace

Comparison::Comparison(const Reference& reference, Block block)
    : reference_(reference), subject_(reference.subject()), block_(std::move(block)) {
  const std::vector<Part> tensors = subject_.arguments();
  int argument = 0;
  for (const int input : block_.inputs) {
    while (input >= tensors[argument].range.last) ++argument;
    arguments_.push_back(argument);
  }
}

bool Comparison::take_first_look() {
  std::optional<Estimates> estimates =
      reference_.look_along(unit_vectors(block_.inputs, subject_.inputs()), block_.outputs,
                            reference_.coarse() ? terms_of(block_.outputs) : std::vector<double>());
  if (!estimates) return false;
  estimates_ = *std::move(estimates);
  refined_.assign(block_.rows(), static_cast<char>(reference_.coarse()));
  rescale();
  for (const Mode mode : both_modes) {
    if (has(mode)) widen(mode);
  }
  return true;
}

void Comparison::rescale() {
  row_scales_.assign(block_.rows(), 0);
  column_scales_ = Matrix(arguments_.back() + 1, block_.cols());
  for (int row = 0; row < block_.rows(); ++row) {
    for (int col = 0; col < block_.cols(); ++col) {
      const Estimate& estimate = estimates_(row, col);
      const double size = estimate.smooth() ? std::abs(estimate.slope.value) : 0;
      row_scales_[row] = std::max(row_scales_[row], size);
      column_scales_(argument(row), col) = std::max(column_scales_(argument(row), col), size);
    }
  }
}

void Comparison::widen(Mode mode) {
  Claims& all = claims(mode);
  all.dtype = native_dtype();
  if (!subject_.is_low_precision() || !reference_.wide()) return;
  Answer answer = claim(subject_, mode, block_, {.wide = true});
  if (usable(answer))
    all = {std::move(all.native), std::move(answer.results), reference_.precision(), true};
}

double Comparison::precise(Entry e) const {
  const Claims& all = claims(e.mode);
  return (all.precise ? *all.precise : *all.native)(e.row, e.col);
}

double Comparison::scale(Entry e) const {
  return std::max(row_scales_[e.row], column_scales_(argument(e.row), e.col));
}

double Comparison::rounding(Entry e, DType dtype) const {
  const Interval& slope = truth(e);
  // Terms that cancel to zero do not show in the Jacobian.
  const double cancelled =
      std::clamp(noise::inherited(dtype), noise::cancelled, noise::negligible_slope(dtype));
  const double underflow = dtype == DType::f64 ? DBL_MIN : reference_.range().min_normal;
  return noise::resolution(dtype) * std::abs(slope.value) +
         noise::inherited(dtype) * subject_.order() * scale(e) + (slope.admits(0) ? cancelled : 0) +
         underflow;
}

double Comparison::allowance(Entry e, DType dtype) const {
  const Tolerance& stated = subject_.tolerance();
  return rounding(e, dtype) + stated.absolute + stated.relative * std::abs(truth(e).value);
}

bool Comparison::agrees(double claim, Entry e, DType dtype) const {
  const Interval& slope = truth(e);
  return slope.admits(claim) || slope.distance(claim) <= slope.radius + allowance(e, dtype);
}

bool Comparison::is_disputed(Entry e) const {
  return !agrees(precise(e), e, precise_dtype(e.mode));
}

Fit Comparison::fit(Entry e) const {
  const bool disputed = is_disputed(e);
  if (!disputed && native_agrees(e)) return Fit::agrees;
  if (!refined(e.row)) return Fit::unknown;
  // An infinity that only stands for a finite mismatch in f64 counts as that mismatch.
  const bool too_large =
      disputed && std::isfinite(precise(e)) && std::abs(precise(e)) > subject_.range().max;
  if (!std::isfinite(native(e)) && !too_large) return Fit::nonfinite;
  if (!disputed) return Fit::low_precision_only;
  if (subject_.exact() == nullptr && widened(e.mode) && native_agrees(e)) {
    // What runs in f64 may be another rule, which the user never calls.
    if (!agrees(precise(e), e, native_dtype()) ||
        truth(e).distance(precise(e)) < only_in_f64 * scale(e))
      return Fit::agrees;
  }
  if (std::isfinite(precise(e))) return Fit::differs;
  return native_agrees(e) ? Fit::agrees : Fit::unknown;
}

Comparison::Doubt Comparison::doubt(int row, Modes modes) const {
  const double largest = largest_of(argument(row));
  const double widest = largest > 0 ? noticeable * largest : noise::negligible_slope(DType::f64);
  Doubt doubt = none;
  for (int col = 0; col < block_.cols(); ++col) {
    const Estimate& estimate = estimates_(row, col);
    const Interval& slope = estimate.slope;
    if (!estimate.smooth()) doubt = std::max(doubt, not_smooth);
    if (slope.radius > widest) doubt = std::max(doubt, blurred);
    for (const Mode mode : both_modes) {
      if (!has(mode) || !modes[mode] || estimate.kind == Smoothness::edge) continue;
      const Entry e{mode, row, col};
      const double claimed = precise(e);
      if (fit(e) != Fit::agrees) {
        const bool gross = !(slope.distance(claimed) <= noise::slight * scale(e));
        doubt = std::max(doubt, gross ? grossly_disputed : disputed);
      } else if (doubt == none && subject_.exact() != nullptr &&
                 (claimed == 0 ? slope.value != 0 || reference_.resolves_saturation()
                               : slope.radius > noticeable * std::abs(claimed))) {
        doubt = tiny_entry;
      }
    }
  }
  return doubt;
}

// A value that is a sum of slopes times inputs may hide intermediates as large as those terms.
std::vector<double> Comparison::terms_of(std::span<const int> outputs) const {
  std::vector<double> all;
  for (const int output : outputs) {
    const auto col =
        static_cast<int>(std::ranges::find(block_.outputs, output) - block_.outputs.begin());
    double sum = 0;
    double steepest = 0;
    for (int row = 0; row < block_.rows() && col < block_.cols(); ++row) {
      double slope = 0;
      for (const Mode mode : both_modes) {
        if (has(mode)) slope = std::max(slope, largest_magnitude({{precise({mode, row, col})}}));
      }
      sum += slope * std::abs(subject_.point()[block_.inputs[row]]);
      steepest = std::max(steepest, slope);
    }
    all.push_back(largest_magnitude({{sum, subject_.largest_input() * steepest}}));
  }
  return all;
}

Estimates Comparison::measure(const Matrix& directions, std::span<const int> outputs) const {
  const double smallest = largest() > 0 ? std::min(largest(), 1.0) : 1;
  return reference_.measure(directions, outputs, {terms_of(outputs), smallest});
}

void Comparison::replace_rows(std::span<const int> rows, const Need& need) {
  std::vector<int> inputs;
  for (const int row : rows) inputs.push_back(block_.inputs[row]);
  const Estimates better =
      reference_.measure(unit_vectors(inputs, subject_.inputs()), block_.outputs, need);
  for (int k = 0; k < better.rows; ++k) std::ranges::copy(better.row(k), &estimates_(rows[k], 0));
  rescale();
}

void Comparison::refine(std::span<const int> rows) {
  const std::vector<double> terms = terms_of(block_.outputs);
  Need need{terms, smallest_in_doubt(rows)};
  replace_rows(rows, need);
  if (const std::optional<Query> exact = reference_.exact_rules(need)) {
    // Rows that still differ with exact rules are measured again on a smaller step. If the slope
    // then changes, there is no derivative.
    const std::vector<int> remaining = run_rules_exactly(rows, *exact);
    const math::BigFloat::Budget budget(seconds_for_a_likely_error);
    need.twice = true;
    if (!remaining.empty()) replace_rows(remaining, need);
    run_rules_exactly(remaining, *reference_.exact_rules(need));
  }
  for (const int row : rows) refined_[row] = 1;
}

double Comparison::smallest_in_doubt(std::span<const int> rows) const {
  const double tiniest = limits(subject_.dtype()).min_normal;
  double smallest = 1;
  for (const int row : rows) {
    const bool tiny = doubt(row, every_mode) <= blurred;
    for (int col = 0; col < block_.cols(); ++col) {
      for (const Mode mode : both_modes) {
        const Entry e{mode, row, col};
        if (!has(mode) || !(tiny || is_disputed(e))) continue;
        if (std::abs(precise(e)) > 0) smallest = std::min(smallest, std::abs(precise(e)));
        if (!truth(e).admits(0)) smallest = std::fmin(smallest, std::abs(truth(e).value));
        if (tiny && precise(e) == 0 && reference_.resolves_saturation()) smallest = tiniest;
      }
    }
  }
  return std::max(smallest, tiniest);
}

// Returns the rows that stay in dispute.
std::vector<int> Comparison::run_rules_exactly(std::span<const int> rows, const Query& how) {
  std::vector<int> remaining;
  for (const Mode mode : both_modes) {
    for (const int row : has(mode) ? rows : rows.first(0)) {
      const auto disputed_columns = [&] {
        std::vector<int> columns;
        for (int col = 0; col < block_.cols(); ++col) {
          if (estimates_(row, col).smooth() && is_disputed({mode, row, col}))
            columns.push_back(col);
        }
        return columns;
      };
      const std::vector<int> columns = disputed_columns();
      if (columns.empty()) continue;
      Block open{.inputs = {block_.inputs[row]}};
      for (const int col : columns) open.outputs.push_back(block_.outputs[col]);
      const Answer answer = claim(subject_, mode, open, how);
      std::optional<Matrix>& precise = claims(mode).precise;
      if (!precise) precise = native(mode);
      for (int k = 0; k < open.cols(); ++k)
        (*precise)(row, columns[k]) = usable(answer) ? answer.results(0, k) : NAN;
      if (!disputed_columns().empty() && std::ranges::count(remaining, row) == 0)
        remaining.push_back(row);
    }
  }
  return remaining;
}

bool Comparison::could_refute(Mode mode) const {
  struct Tally {
    int rows = 0;
    int blurred = 0;
    double steepest = 0;  // The largest slope that is certain.
    double largest = 0;   // The largest that is possible, or claimed.
    bool sharp = false;
  };
  std::vector<Tally> tallies(column_scales_.rows);
  const DType dtype = precise_dtype(mode);
  for (int k = 0; k < std::ssize(estimates_.data); ++k) {
    const Entry e{mode, k / block_.cols(), k % block_.cols()};
    Tally& tally = tallies[argument(e.row)];
    const auto [value, radius] = truth(e);
    const double window = noise::sharp * std::abs(value);
    tally.steepest = std::max(tally.steepest, std::abs(value) - radius);
    tally.largest = std::max({tally.largest, std::abs(value) + radius, std::abs(precise(e))});
    // Rounding in the case's own dtype may blur what the same rule shows clearly in f64.
    const bool near =
        std::abs(native(e) - value) < window || std::abs(value) < subject_.range().min_normal;
    tally.sharp = tally.sharp || (near && radius + rounding(e, dtype) < window);
  }
  for (int row = 0; row < block_.rows(); ++row) {
    Tally& tally = tallies[argument(row)];
    ++tally.rows;
    tally.blurred += std::ranges::any_of(estimates_.row(row), [&](const Estimate& estimate) {
      return estimate.slope.radius > noise::sharp * tally.steepest;
    });
  }
  const double steepest = std::ranges::max(tallies, {}, &Tally::steepest).steepest;
  const double negligible =
      std::max(noise::resolution(dtype) * steepest, noise::negligible_slope(dtype));
  return std::ranges::all_of(tallies, [&](const Tally& tally) {
    return (tally.sharp && tally.blurred <= noise::imprecise_share * tally.rows) ||
           tally.largest <= negligible;
  });
}

Witness Comparison::witness(Entry e) const {
  const bool in_f64 = widened(e.mode) && native_agrees(e);
  const double expected = truth(e).admits(0) ? 0 : truth(e).value;
  return {e.mode,
          block_.outputs[e.col],
          subject_.followers(block_.inputs[e.row]),
          in_f64 ? precise(e) : native(e),
          estimates_(e.row, e.col).smooth() ? expected : NAN,
          in_f64};
}

}  // namespace jacfuzz
