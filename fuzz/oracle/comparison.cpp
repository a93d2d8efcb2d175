#include "oracle/comparison.h"

#include <algorithm>
#include <cfloat>

#include "jacfuzz/big_float.h"
#include "oracle/combine.h"

namespace jacfuzz {
namespace {

constexpr FloatLimits f64_limits{DBL_EPSILON, DBL_MIN, DBL_MAX};

}  // namespace

bool Comparison::take_differences() {
  std::optional<Reference> reference = central_differences(subject_, block_, true);
  if (!reference && subject_.narrow()) {
    wide_ = false;
    reference = central_differences(subject_, block_, false);
  }
  if (!reference) return false;
  reference_ = *std::move(reference);
  refined_.assign(block_.rows(), 0);
  rescale();
  for (const Mode mode : both_modes) {
    if (has(mode) && subject_.narrow()) widen(mode);
  }
  return true;
}

void Comparison::rescale() {
  row_scale_.assign(block_.rows(), 0);
  col_scale_.assign(block_.cols(), 0);
  for (int row = 0; row < block_.rows(); ++row) {
    for (int col = 0; col < block_.cols(); ++col) {
      const Estimate& estimate = reference_(row, col);
      const double size = estimate.smooth() ? std::abs(estimate.best.value) : 0;
      row_scale_[row] = std::max(row_scale_[row], size);
      col_scale_[col] = std::max(col_scale_[col], size);
    }
  }
  largest_ = largest_magnitude(row_scale_);
}

void Comparison::widen(Mode mode) {
  bool needed = false;
  for (int row = 0; row < block_.rows() && !needed; ++row) {
    for (int col = 0; col < block_.cols(); ++col) needed = needed || disputed(mode, row, col);
  }
  // A black box's reference may yet be refined beyond what a narrow claim can match.
  if (wide_ && !needed && subject_.exact() != nullptr) return;
  Answer answer =
      wide_ ? claim(subject_, mode, block_, {.wide = true}) : Answer{Status::unsupported};
  if (usable(answer)) {
    claims(mode).wide = std::move(answer.results);
  } else {
    claims(mode).dtype = subject_.dtype();
  }
}

double Comparison::allowance(int row, int col, DType dtype) const {
  const Reading& best = reference_(row, col).best;
  const Tolerance& stated = subject_.source().tolerance;
  const FloatLimits type = dtype == DType::f64 ? f64_limits : subject_.range();
  const double size = std::abs(best.value);
  // Terms that cancel to zero leave noise, whose size the Jacobian does not show.
  const double noise =
      size <= best.bound ? std::max(16 * type.epsilon * subject_.order(), 1e-10) : 0;
  return (relative_tolerance(dtype) + stated.relative) * size +
         16 * type.epsilon * subject_.order() * scale(row, col) + noise + type.min_normal +
         stated.absolute;
}

double Comparison::hidden(int output) const {
  double size = std::max(subject_.largest_input(), std::abs(subject_.value()[output]));
  const auto found = std::ranges::find(block_.outputs, output);
  if (found == block_.outputs.end()) return size;
  double terms = 0;
  for (int row = 0; row < block_.rows(); ++row) {
    const int col = static_cast<int>(found - block_.outputs.begin());
    const Estimate& estimate = reference_(row, col);
    double slope = estimate.smooth() ? std::abs(estimate.best.value) : 0;
    // A first difference at a large input can step over the very terms that matter.
    for (const Mode mode : both_modes) {
      if (has(mode) && std::isfinite(working(mode, row, col))) {
        slope = std::max(slope, std::abs(working(mode, row, col)));
      }
    }
    terms += slope * std::abs(subject_.point()[block_.inputs[row]]);
  }
  return std::isfinite(terms) ? std::max(size, terms) : size;
}

bool Comparison::disputed(Mode mode, int row, int col) const {
  return reference_(row, col).smooth() &&
         !agrees(working(mode, row, col), row, col, working_dtype(mode));
}

const ExactFunction::Scale& Comparison::exact_scale() const {
  if (!exact_scale_) exact_scale_ = subject_.scale();
  return *exact_scale_;
}

int Comparison::urgency(int row, bool thorough, bool saturating) const {
  const double noticeable = 1e-4 * (largest_ > 0 ? largest_ : 1e-2);
  int urgency = 0;
  for (int col = 0; col < block_.cols(); ++col) {
    const Estimate& estimate = reference_(row, col);
    if (!estimate.smooth()) urgency = std::max(urgency, 2);
    if (estimate.best.bound > noticeable) urgency = std::max(urgency, 1);
    for (const Mode mode : both_modes) {
      if (!has(mode)) continue;
      const double claimed = working(mode, row, col);
      if (disputed(mode, row, col)) {
        const bool gross = !(estimate.best.distance(claimed) <= 1e-2 * scale(row, col));
        urgency = std::max(urgency, gross ? 4 : 3);
      } else if (thorough && (claimed == 0 ? saturating || estimate.best.value != 0
                                           : estimate.best.bound > 1e-4 * std::abs(claimed))) {
        urgency = std::max(urgency, 1);
      }
    }
  }
  return urgency;
}

std::vector<int> Comparison::unsettled_rows(bool thorough) const {
  const bool saturating = thorough && subject_.exact() != nullptr && exact_scale().saturating;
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

Matrix Comparison::directions(std::span<const int> rows) const {
  std::vector<int> inputs;
  for (const int row : rows) inputs.push_back(block_.inputs[row]);
  return unit_vectors(inputs, subject_.inputs());
}

Reference Comparison::measure(const Matrix& directions, std::span<const int> outputs) const {
  if (subject_.exact() != nullptr) {
    double slowest = 1;
    for (const double pace : directions.data)
      slowest = pace != 0 ? std::min(slowest, std::abs(pace)) : slowest;
    const double smallest = slowest * (largest_ > 0 ? std::min(largest_, 1.0) : 1);
    return exact_differences(subject_, directions, outputs,
                             ExactPlan::resolving(exact_scale().exponent, smallest));
  }
  std::vector<double> sizes;
  for (const int output : outputs) sizes.push_back(hidden(output));
  return ladder_differences(subject_, directions, outputs, sizes, wide_);
}

void Comparison::retake(std::span<const int> rows) {
  Block part{.outputs = block_.outputs};
  for (const int row : rows) part.inputs.push_back(block_.inputs[row]);
  const std::optional<Reference> finer = central_differences(subject_, part, wide_, true);
  if (!finer) return;
  // With extreme inputs a smooth feature can be narrower than either step.
  const bool ordinary = subject_.smallest_input() > 1e-6 && subject_.largest_input() < 1e6;
  std::vector<int> singular;
  for (int k = 0; k < part.rows(); ++k) {
    bool confirmed = ordinary;
    for (int col = 0; col < block_.cols(); ++col) {
      Estimate& estimate = reference_(rows[k], col);
      const Estimate& fine = (*finer)(k, col);
      const bool sharp = fine.smooth() && fine.best.bound <= 1e-5 * std::abs(fine.best.value) +
                                                                 1e-5 * scale(rows[k], col);
      const bool doubted = !estimate.smooth() || std::ranges::any_of(both_modes, [&](Mode mode) {
        return has(mode) && disputed(mode, rows[k], col);
      });
      if (doubted && sharp) estimate = fine;
      if (!estimate.smooth())
        confirmed = confirmed && fine.kind == estimate.kind && !(fine.gap < estimate.gap / 2);
    }
    if (confirmed) singular.push_back(rows[k]);
  }
  rescale();
  for (const int row : singular) {
    if (urgency(row, false, false) == 2) refined_[row] = 1;
  }
}

void Comparison::refine(std::span<const int> rows, bool thorough) {
  if (rows.empty()) return;
  for (const int row : rows) refined_[row] = 1;
  if (subject_.exact() != nullptr) {
    refine_exactly({rows.begin(), rows.end()}, thorough);
    return;
  }
  const Reference better = measure(directions(rows), block_.outputs);
  for (int k = 0; k < better.rows; ++k)
    std::ranges::copy(better.row(k), reference_.row(rows[k]).begin());
  rescale();
}

void Comparison::join(int row, int other) {
  Matrix direction(1, subject_.inputs());
  direction(0, block_.inputs[row]) = direction(0, block_.inputs[other]) = 1;
  const Reference along_both = measure(direction, block_.outputs);
  for (int col = 0; col < block_.cols(); ++col) {
    reference_(row, col) = reference_(other, col) = along_both(0, col);
    for (Claims& all : claims_) {
      for (std::optional<Matrix>* entries : {&all.native, &all.wide}) {
        if (*entries) (**entries)(other, col) = (**entries)(row, col) += (**entries)(other, col);
      }
    }
  }
  refined_[row] = refined_[other] = 1;
  rescale();
}

double Comparison::smallest_in_dispute(std::span<const int> rows, bool thorough) const {
  const double tiniest = limits(subject_.dtype()).min_normal;
  double smallest = 1;
  for (const int row : rows) {
    for (int col = 0; col < block_.cols(); ++col) {
      const Reading& best = reference_(row, col).best;
      for (const Mode mode : both_modes) {
        if (!has(mode) || !(thorough || disputed(mode, row, col))) continue;
        const double claimed = std::abs(working(mode, row, col));
        if (claimed > 0) smallest = std::min(smallest, claimed);
        if (std::abs(best.value) > best.bound) smallest = std::min(smallest, std::abs(best.value));
        if (claimed == 0 && thorough && exact_scale().saturating) smallest = tiniest;
      }
    }
  }
  return std::max(smallest, tiniest);
}

// What the rules in MPFR still dispute is measured again with a far smaller step. A slope that
// changes then is none: the function jumps, or bends within the first step.
void Comparison::refine_exactly(std::vector<int> rows, bool thorough) {
  ExactPlan plan =
      ExactPlan::resolving(exact_scale().exponent, smallest_in_dispute(rows, thorough));
  std::optional<math::BigFloat::Budget> budget;
  for (int pass = 0; pass < 2 && !rows.empty(); ++pass) {
    if (pass == 1) budget.emplace(seconds_for_a_likely_error(thorough));
    const Reference better = exact_differences(subject_, directions(rows), block_.outputs, plan);
    for (int k = 0; k < better.rows; ++k) {
      for (int col = 0; col < block_.cols(); ++col) {
        Estimate& estimate = reference_(rows[k], col);
        const Estimate earlier = std::exchange(estimate, better(k, col));
        const double slack = earlier.best.bound + 1e-9 * std::abs(earlier.best.value);
        if (pass == 1 && earlier.smooth() &&
            !(estimate.best.distance(earlier.best.value) <= 2 * slack)) {
          estimate.kind = Estimate::Kind::jump;
        }
      }
    }
    rescale();
    rows = run_rules_exactly(rows, plan.bits);
    plan = plan.finer();
  }
}

// Returns the rows that stay in dispute.
std::vector<int> Comparison::run_rules_exactly(std::span<const int> rows, int bits) {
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

    const Answer answer = claim(subject_, mode, open, {.bits = bits});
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
  const Reading& best = reference_(row, col).best;
  return best.distance((*exact)(row, col)) <= best.bound + allowance(row, col, DType::f64) / 2;
}

bool Comparison::exactly_wrong(Mode mode, int row, int col) const {
  const std::optional<Matrix>& exact = claims(mode).exact;
  return exact && std::isfinite((*exact)(row, col)) && !exactly_right(mode, row, col);
}

}  // namespace jacfuzz
