#include "case/special_points.h"
#include "oracle/measure/rounding.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int identity_purpose = 60;
constexpr int most_inputs = 256;
constexpr std::size_t most_tried = 3;  // A branch seldom depends on the axis.
// A wider branch is a feature of the function.
constexpr std::array steps{2e-2, 2e-3, 2e-4, 2e-5, 2e-6, 2e-7, 2e-8, 2e-9, 2e-10};
constexpr int halvings = 24;
constexpr double same_share = 0.05;  // Of the gap between the two slopes.

// A row for each step, and a column for each output. NaN if the function cannot be asked.
Matrix slopes(const Subject& subject, int input, std::span<const double> lengths) {
  Matrix points = repeated(subject.point(), static_cast<int>(lengths.size()) + 1);
  for (int k = 1; k < points.rows; ++k) points(k, input) = lengths[k - 1];
  const Answer answer = subject.values_around(points, true);
  Matrix found(points.rows - 1, subject.outputs(), NAN);
  for (int k = 0; usable(answer) && k < found.rows; ++k) {
    for (int i = 0; i < found.cols; ++i)
      found(k, i) = (answer.results(k + 1, i) - answer.results(0, i)) / lengths[k];
  }
  return found;
}

// The slope of an output is `around` down to step k, and `inside` on the next.
struct Branch {
  int input;
  int output;
  int k;
  double around;
  double inside;

  double gap() const { return std::abs(around - inside); }
  bool near(double slope, double other) const {
    return std::abs(slope - other) < same_share * gap();
  }
};

// The formula passes through the point, so it has one slope on both sides. And the slope jumps,
// while a feature that is only steep has every slope in between.
bool is_a_branch(const Subject& subject, const Branch& b) {
  double outside = steps.at(b.k);
  double inside = steps.at(b.k + 1);
  const Matrix left = slopes(subject, b.input, {{-steps.at(b.k - 1), -outside}});
  if (!b.near(left(0, b.output), b.around) || !b.near(left(1, b.output), b.around)) return false;
  for (int k = 0; k < halvings; ++k) {
    const double middle = std::sqrt(outside * inside);
    const double there = slopes(subject, b.input, {{middle}})(0, b.output);
    const bool around = std::abs(there - b.around) < noise::gross * b.gap();
    if (!around && !(std::abs(there - b.inside) < noise::gross * b.gap())) return false;
    (around ? outside : inside) = middle;
  }
  return true;
}

Judgement judge_branch(const Subject& subject, const Branch& b) {
  Judgement total = nothing_checked();
  const Tolerance& stated = subject.tolerance();
  for (const Mode mode : both_modes) {
    const double got =
        entries_at(subject, {mode, b.input, b.output, false}, repeated(subject.point(), 1))[0];
    // If the rule gives the formula's slope, a flat branch only drops a negligible term. One that
    // slopes the other way is wrong.
    const bool turned_round = b.near(got, b.around) && b.inside / b.around < -noise::gross;
    if (!turned_round && !b.near(got, b.inside)) continue;
    Judgement judgement = against(subject, mode, Verdict::wrong_gradient);
    judgement.witness = {mode, b.output, {b.input}, got, turned_round ? b.inside : b.around};
    judgement.notes = {
        "The function takes a narrow branch here, whose slope is not that of the formula around "
        "it"};
    combine(total, std::move(judgement));
  }
  const bool stands =
      is_error(total) && b.gap() > stated.absolute + stated.relative * std::abs(b.around) &&
      is_a_branch(subject, b) && rounding_inside(subject, DType::f64, true) == DType::f64;
  return stands ? total : nothing_checked();
}

}  // namespace

Judgement judge_branch_at_identity(const Subject& subject) {
  if (subject.order() > 1 || subject.inputs() > most_inputs) return nothing_checked();
  std::vector<int> zeros = zeros_at_an_identity(subject.source());
  Random random = subject.random(identity_purpose);
  while (zeros.size() > most_tried) zeros.erase(zeros.begin() + random.below(zeros.size()));
  for (const int input : zeros) {
    const Matrix right = slopes(subject, input, steps);
    for (int i = 0; i < right.cols; ++i) {
      for (int k = 1; k + 1 < right.rows; ++k) {
        const Branch b{input, i, k, right(k, i), right(k + 1, i)};
        if (!(b.gap() > noise::gross * std::abs(b.around)) || !b.near(right(k - 1, i), b.around) ||
            std::abs(b.around) <= noise::negligible_slope(DType::f16))
          continue;
        if (Judgement found = judge_branch(subject, b); is_error(found)) return found;
      }
    }
  }
  return nothing_checked();
}

}  // namespace jacfuzz
