#include "oracle/properties/comparison.h"

#include <algorithm>

#include "jacfuzz/big_float.h"
#include "oracle/combine.h"
#include "oracle/effort.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {

bool Comparison::take_first_look() {
  const std::vector<Terms> terms =
      reference_.coarse() ? terms_of(block_.outputs) : std::vector<Terms>();
  std::optional<Estimates> estimates = reference_.first_look(block_, {.terms = terms});
  if (!estimates) return false;
  estimates_ = *std::move(estimates);
  refined_.assign(block_.rows(), static_cast<char>(estimates_.data[0].final));
  rescale();
  for (const Mode mode : both_modes) {
    if (has(mode)) widen(mode);
  }
  return true;
}

void Comparison::rescale() {
  row_scale_.assign(block_.rows(), 0);
  col_scale_.assign(block_.cols(), 0);
  for (int row = 0; row < block_.rows(); ++row) {
    for (int col = 0; col < block_.cols(); ++col) {
      const Estimate& estimate = estimates_(row, col);
      const double size = estimate.smooth() ? std::abs(estimate.best.value) : 0;
      row_scale_[row] = std::max(row_scale_[row], size);
      col_scale_[col] = std::max(col_scale_[col], size);
    }
  }
  largest_ = largest_magnitude(row_scale_);
}

DType Comparison::native_dtype() const {
  const DType inside = reference_.precision();
  if (!reference_.coarse()) return subject_.dtype();
  return noise::epsilon(inside) > noise::epsilon(subject_.dtype()) ? inside : subject_.dtype();
}

void Comparison::widen(Mode mode) {
  Claims& all = claims(mode);
  all.dtype = reference_.precision();
  if (!subject_.narrow() || !reference_.wide()) return;
  // A black box's estimates may yet be refined beyond what a narrow claim can match.
  bool needed = !has_exact_rules_;
  for (int row = 0; row < block_.rows() && !needed; ++row) {
    for (int col = 0; col < block_.cols(); ++col) needed = needed || disputed(mode, row, col);
  }
  if (!needed) return;
  Answer answer = claim(subject_, mode, block_, {.wide = true});
  if (usable(answer)) {
    all.wide = std::move(answer.results);
  } else {
    all.dtype = native_dtype();
  }
}

double Comparison::rounding(int row, int col, DType dtype) const {
  const Reading& best = estimates_(row, col).best;
  const double size = std::abs(best.value);
  const double inherited = noise::inherited(dtype) * subject_.order();
  const double cancelled = size <= best.bound ? std::max(inherited, noise::cancelled) : 0;
  const double underflow = dtype == DType::f64 ? DBL_MIN : reference_.range().min_normal;
  return noise::resolution(dtype) * size + inherited * scale(row, col) + cancelled + underflow;
}

double Comparison::allowance(int row, int col, DType dtype) const {
  const Tolerance& stated = subject_.source().tolerance;
  return rounding(row, col, dtype) + stated.absolute +
         stated.relative * std::abs(estimates_(row, col).best.value);
}

Terms Comparison::terms(int col) const {
  Terms terms;
  for (int row = 0; row < block_.rows(); ++row) {
    const bool known = estimates_.rows > 0 && estimates_(row, col).smooth();
    double slope = known ? std::abs(estimates_(row, col).best.value) : 0;
    // A first difference at a large input can step over the very terms that matter.
    for (const Mode mode : both_modes) {
      if (has(mode) && std::isfinite(working(mode, row, col)))
        slope = std::max(slope, std::abs(working(mode, row, col)));
    }
    terms.sum += slope * std::abs(subject_.point()[block_.inputs[row]]);
    terms.steepest = std::max(terms.steepest, slope);
  }
  return terms;
}

std::vector<Terms> Comparison::terms_of(std::span<const int> outputs) const {
  std::vector<Terms> all;
  for (const int output : outputs) {
    const auto col = std::ranges::find(block_.outputs, output) - block_.outputs.begin();
    all.push_back(col < block_.cols() ? terms(static_cast<int>(col)) : Terms{});
  }
  return all;
}

bool Comparison::disputed(Mode mode, int row, int col) const {
  return estimates_(row, col).smooth() &&
         !agrees(working(mode, row, col), row, col, working_dtype(mode));
}

int Comparison::urgency(int row, bool thorough, bool saturating) const {
  const double noticeable =
      largest_ > 0 ? noise::noticeable * largest_ : noise::negligible_slope(DType::f64);
  int urgency = 0;
  for (int col = 0; col < block_.cols(); ++col) {
    const Estimate& estimate = estimates_(row, col);
    if (!estimate.smooth()) urgency = std::max(urgency, 2);
    if (estimate.best.bound > noticeable) urgency = std::max(urgency, 1);
    for (const Mode mode : both_modes) {
      if (!has(mode)) continue;
      const double claimed = working(mode, row, col);
      if (disputed(mode, row, col)) {
        const bool gross = !(estimate.best.distance(claimed) <= noise::slight * scale(row, col));
        urgency = std::max(urgency, gross ? 4 : 3);
      } else if (thorough &&
                 (claimed == 0 ? saturating || estimate.best.value != 0
                               : estimate.best.bound > noise::noticeable * std::abs(claimed))) {
        urgency = std::max(urgency, 1);
      }
    }
  }
  return urgency;
}

std::vector<int> Comparison::unsettled_rows(bool thorough) const {
  const bool saturating = thorough && reference_.resolves_saturation();
  std::vector<std::pair<int, int>> ranked;
  for (int row = 0; row < block_.rows(); ++row) {
    const int level = refined(row) ? 0 : urgency(row, thorough, saturating);
    if (level > 0) ranked.emplace_back(-level, row);
  }
  std::ranges::sort(ranked);
  std::vector<int> rows;
  rows.reserve(ranked.size());
  for (const auto& [level, row] : ranked) rows.push_back(row);
  return rows;
}

Estimates Comparison::measure(const Matrix& directions, std::span<const int> outputs,
                              double longest_step) const {
  return reference_.measure(directions, outputs,
                            {.terms = terms_of(outputs),
                             .smallest_slope = largest_ > 0 ? std::min(largest_, 1.0) : 1,
                             .longest_step = longest_step});
}

void Comparison::take_second_look(std::span<const int> rows) {
  Block part{.outputs = block_.outputs};
  for (const int row : rows) part.inputs.push_back(block_.inputs[row]);
  const std::optional<Estimates> finer = reference_.second_look(part);
  if (!finer) return;
  std::vector<int> singular;
  for (int k = 0; k < part.rows(); ++k) {
    // With other inputs a smooth feature can be narrower than either step.
    bool confirmed = noise::is_ordinary(subject_);
    for (int col = 0; col < block_.cols(); ++col) {
      Estimate& estimate = estimates_(rows[k], col);
      const Estimate& fine = (*finer)(k, col);
      const bool clear =
          fine.smooth() &&
          fine.best.bound <= noise::clear * (std::abs(fine.best.value) + scale(rows[k], col));
      const bool doubted = !estimate.smooth() || std::ranges::any_of(both_modes, [&](Mode mode) {
        return has(mode) && disputed(mode, rows[k], col);
      });
      if (doubted && clear) estimate = fine;
      // A true kink keeps its gap, where that of a steep bend or a jump changes with the step.
      const bool same = fine.kind == Estimate::Kind::outside ||
                        (fine.gap > estimate.gap / 2 && !(fine.gap > 2 * estimate.gap));
      if (!estimate.smooth()) confirmed = confirmed && fine.kind == estimate.kind && same;
    }
    if (confirmed) singular.push_back(rows[k]);
  }
  rescale();
  for (const int row : singular) {
    if (urgency(row, false, false) == 2) refined_[row] = 1;
  }
}

void Comparison::replace_rows(std::span<const int> rows, const Need& need) {
  std::vector<int> inputs;
  for (const int row : rows) inputs.push_back(block_.inputs[row]);
  const Estimates better =
      reference_.measure(unit_vectors(inputs, subject_.inputs()), block_.outputs, need);
  for (int k = 0; k < better.rows; ++k) {
    std::ranges::copy(better.row(k), estimates_.row(rows[k]).begin());
    refined_[rows[k]] = 1;
  }
  rescale();
}

void Comparison::refine(std::span<const int> rows, bool thorough) {
  if (rows.empty()) return;
  const std::vector<Terms> terms = terms_of(block_.outputs);
  Need need{.terms = terms, .smallest_slope = smallest_in_dispute(rows, thorough)};
  replace_rows(rows, need);
  if (!has_exact_rules_) return;
  // What the exact rules still dispute is measured twice, since a slope that changes is none.
  const std::vector<int> remaining = run_rules_exactly(rows, *reference_.exact_rules(need));
  if (remaining.empty()) return;
  const math::BigFloat::Budget budget(seconds_for_a_likely_error(thorough));
  need.twice = true;
  replace_rows(remaining, need);
  run_rules_exactly(remaining, *reference_.exact_rules(need));
}

double Comparison::smallest_in_dispute(std::span<const int> rows, bool thorough) const {
  const double tiniest = limits(subject_.dtype()).min_normal;
  double smallest = 1;
  for (const int row : rows) {
    for (int col = 0; col < block_.cols(); ++col) {
      const Reading& best = estimates_(row, col).best;
      for (const Mode mode : both_modes) {
        if (!has(mode) || !(thorough || disputed(mode, row, col))) continue;
        const double claimed = std::abs(working(mode, row, col));
        if (claimed > 0) smallest = std::min(smallest, claimed);
        if (std::abs(best.value) > best.bound) smallest = std::min(smallest, std::abs(best.value));
        if (claimed == 0 && thorough && reference_.resolves_saturation()) smallest = tiniest;
      }
    }
  }
  return std::max(smallest, tiniest);
}

// Returns the rows that stay in dispute.
std::vector<int> Comparison::run_rules_exactly(std::span<const int> rows, Arithmetic arithmetic) {
  std::vector<int> remaining;
  for (const Mode mode : both_modes) {
    if (!has(mode)) continue;
    std::vector<int> open_rows;
    std::vector<int> open_cols;
    Block open;
    for (const int row : rows) {
      for (int col = 0; col < block_.cols(); ++col) {
        if (!disputed(mode, row, col)) continue;
        if (open_rows.empty() || open_rows.back() != row) {
          open_rows.push_back(row);
          open.inputs.push_back(block_.inputs[row]);
        }
        if (std::ranges::count(open_cols, col) == 0) open_cols.push_back(col);
      }
    }
    if (open_rows.empty()) continue;
    std::ranges::sort(open_cols);
    for (const int col : open_cols) open.outputs.push_back(block_.outputs[col]);

    const Answer answer = claim(subject_, mode, open, arithmetic);
    if (!usable(answer)) continue;
    std::optional<Matrix>& exact = claims(mode).exact;
    if (!exact) exact.emplace(block_.rows(), block_.cols(), NAN);
    for (int a = 0; a < open.rows(); ++a) {
      const int row = open_rows[a];
      for (int b = 0; b < open.cols(); ++b) {
        const int col = open_cols[b];
        (*exact)(row, col) = answer.results(a, b);
        const bool stays = disputed(mode, row, col) && !exactly_right(mode, row, col);
        if (stays && std::ranges::count(remaining, row) == 0) remaining.push_back(row);
      }
    }
  }
  return remaining;
}

bool Comparison::exactly_right(Mode mode, int row, int col) const {
  const std::optional<Matrix>& exact = claims(mode).exact;
  if (!exact) return false;
  // A rule's constants are doubles, so even in MPFR it is only as good as they are.
  const Reading& best = estimates_(row, col).best;
  return best.distance((*exact)(row, col)) <= best.bound + allowance(row, col, DType::f64) / 2;
}

bool Comparison::exactly_wrong(Mode mode, int row, int col) const {
  const std::optional<Matrix>& exact = claims(mode).exact;
  return exact && std::isfinite((*exact)(row, col)) && !exactly_right(mode, row, col);
}

}  // namespace jacfuzz
