#include "oracle/defences/hearing.h"

#include <utility>

#include "oracle/combine.h"
#include "oracle/properties/entries.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

constexpr int neighbour_purpose = 20;
constexpr double tame_octaves = 2;

// The subject of a hearing, with another value for each element of its float constants.
class OtherConstants {
 public:
  template <class Change>
  OtherConstants(const Hearing& hearing, const Change& change)
      : original_(hearing.subject), case_(original_.source()) {
    bool changed = false;
    for (Input& input : case_.inputs) {
      if (!is_float(input.tensor.dtype) || case_.is_differentiated(input)) continue;
      for (double& x : input.tensor.data) {
        const double other = round_to(input.tensor.dtype, change(x));
        changed = std::exchange(x, other) != other || changed;
      }
    }
    if (changed) function_ = hearing.effort.target->bind(case_);
  }

  bool differ() const { return function_ != nullptr; }
  bool are_refused() const { return differ() && function_->values().status != Status::ok; }
  Subject subject() const { return differ() ? original_.on(*function_, case_) : original_; }

 private:
  const Subject& original_;
  Case case_;
  std::unique_ptr<Function> function_;
};

}  // namespace

Hearing::Hearing(const Comparison& comparison, const Charge& charge, const Effort& effort,
                 Precedents& precedents)
    : comparison(comparison),
      reference(comparison.reference()),
      subject(comparison.subject()),
      charge(charge),
      effort(effort),
      precedents(precedents),
      input(comparison.block().inputs[charge.row]),
      output(comparison.block().outputs[charge.col]),
      estimate(comparison.estimates()(charge.row, charge.col)),
      wide(comparison.widened(charge.mode) && !charge.narrow_only),
      dtype(charge.narrow_only ? comparison.native_dtype() : comparison.working_dtype(charge.mode)),
      claimed(wide ? comparison.working(charge.mode, charge.row, charge.col)
                   : comparison.native(charge.mode, charge.row, charge.col)),
      error(estimate.best.distance(claimed)) {}

std::vector<double> Hearing::entry_at(const Matrix& points, bool in_f64) const {
  return entry_of(subject, points, in_f64);
}

double Hearing::rounding_with_constants_times(double factor) const {
  const OtherConstants constants(*this, [&](double x) { return x * factor; });
  if (!constants.differ() || constants.are_refused()) return 0;
  const Subject moved = constants.subject();
  const Matrix point = repeated(subject.point(), 1);
  return entry_of(moved, point, false)[0] - entry_of(moved, point, true)[0];
}

std::vector<double> Hearing::entry_of(const Subject& function, const Matrix& points,
                                      bool in_f64) const {
  const bool forward = charge.mode == Mode::forward;
  const std::array seeded{forward ? input : output};
  Matrix seed = repeated(unit_vectors(seeded, forward ? subject.inputs() : subject.outputs()).data,
                         points.rows);
  // The seed is nudged too, since a rule's rounding may depend only on inputs that are held fixed.
  const double epsilon = noise::epsilon(in_f64 ? reference.precision() : comparison.native_dtype());
  for (int k = 0; k < seed.rows; ++k) seed(k, seeded[0]) += k * epsilon;
  const Answer answer = function.derivative_at(points, charge.mode, seed, {.wide = in_f64});
  std::vector<double> entries(points.rows, NAN);
  for (int k = 0; k < points.rows && usable(answer); ++k) {
    entries[k] = answer.results(k, forward ? output : input) / seed(k, seeded[0]);
  }
  return entries;
}

std::vector<double> Hearing::entry_along(std::span<const double> steps) const {
  Matrix points = repeated(subject.point(), static_cast<int>(steps.size()));
  for (int k = 0; k < points.rows; ++k) points(k, input) += steps[k];
  return entry_at(points, wide);
}

std::vector<double> Hearing::slopes_on(std::span<const double> steps) const {
  constexpr double least_jump = 1000;
  Matrix points = repeated(subject.point(), static_cast<int>(2 * steps.size() + 1));
  for (int k = 1; k < points.rows; ++k) {
    double& x = points(k, input);
    x += k % 2 == 1 ? steps[k / 2] : -steps[k / 2 - 1];
    if (!reference.wide()) x = round_to(subject.input_dtype(input), x);
  }
  const Answer answer = subject.values_around(points, reference.wide());
  std::vector<double> slopes(steps.size(), NAN);
  for (int k = 1; k < points.rows && usable(answer); k += 2) {
    const auto slope = [&](int from, int to) {
      return (answer.results(to, output) - answer.results(from, output)) /
             (points(to, input) - points(from, input));
    };
    const auto [gentle, steep] =
        std::minmax({slope(0, k), slope(0, k + 1)},
                    [](double a, double b) { return std::abs(a) < std::abs(b); });
    const bool one_side_jumps =
        std::abs(steep) > least_jump * (std::abs(gentle) + std::abs(truth()) + std::abs(claimed));
    slopes[k / 2] = one_side_jumps ? gentle : slope(k + 1, k);
  }
  return slopes;
}

bool Hearing::recurs_beside(std::span<const int> rows) {
  if (effort.beside) return false;
  if (recurs_beside_) return *recurs_beside_;
  const Block& block = comparison.block();
  std::vector<int> inputs;
  for (const int row : rows) inputs.push_back(block.inputs[row]);
  if (rows.empty() || !block.whole) inputs = whole_block(subject).inputs;
  const std::vector<double> point =
      beside(subject.point(), comparison.native_dtype(), subject.random(neighbour_purpose), inputs);
  return recurs_beside_.emplace(
      recurs_at(reference, block, subject.moved(point), charge, effort.at_a_neighbour()));
}

bool Hearing::recurs_when_tamed() const {
  const double octaves = std::log2(std::max(subject.largest_input(), 1 / subject.smallest_input()));
  if (effort.tamed || octaves <= tame_octaves) return true;
  const auto tame = [&](double x) {
    return std::copysign(std::pow(std::abs(x), tame_octaves / octaves), x);
  };
  std::vector<double> tamed(subject.point().begin(), subject.point().end());
  std::ranges::transform(tamed, tamed.begin(), tame);
  const OtherConstants constants(*this, tame);
  const Subject function = constants.are_refused() ? subject : constants.subject();
  Effort there = effort.quick();
  there.tamed = true;
  return recurs_at(reference, comparison.block(), function.moved(tamed), charge, there);
}

bool Hearing::changes_on_repeating() {
  if (!changes_) {
    constexpr int repeats = 4;
    const auto differs = [&](double entry) { return !(std::abs(entry - claimed) < error / 2); };
    changes_ = false;
    for (int k = 0; k < repeats && !*changes_; ++k)
      changes_ = differs(entry_at(repeated(subject.point(), 1), wide)[0]);
  }
  return *changes_;
}

}  // namespace jacfuzz
