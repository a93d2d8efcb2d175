#include "oracle/properties/identity.h"

#include <algorithm>

#include "oracle/combine.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

constexpr int identity_purpose = 60;
constexpr int most_inputs = 256;
// A wider branch is a feature of the function.
constexpr std::array steps{2e-2, 2e-3, 2e-4, 2e-5, 2e-6, 2e-7, 2e-8, 2e-9, 2e-10};
constexpr int halvings = 24;
constexpr double same_share = 0.05;  // Of the gap between the two slopes.

// The zeros of those unit vectors and rotations that have nothing but 0, 1 and -1.
std::vector<int> zeros_at_an_identity(const Case& c) {
  std::vector<int> zeros;
  int first = 0;
  for (const std::string& name : c.wrt) {
    const Input& input = *c.find_input(name);
    const std::span data(input.tensor.data);
    const bool turns = input.role.set == Set::unit || input.role.set == Set::rotation;
    const int length = point_length(input.role, input.tensor.shape);
    for (int start = 0; turns && start < std::ssize(data); start += length) {
      const auto point = data.subspan(start, length);
      if (!std::ranges::all_of(point, [](double x) { return x == 0 || std::abs(x) == 1; }))
        continue;
      for (int k = 0; k < length; ++k) {
        if (point[k] == 0) zeros.push_back(first + start + k);
      }
    }
    first += static_cast<int>(data.size());
  }
  return zeros;
}

// A row for each step, and a column for each output. Empty if the function cannot be asked.
Matrix slopes(const Subject& subject, int input, std::span<const double> lengths) {
  Matrix points = repeated(subject.point(), static_cast<int>(lengths.size()) + 1);
  for (int k = 1; k < points.rows; ++k) points(k, input) = lengths[k - 1];
  const Answer answer = subject.values_around(points, true);
  if (!usable(answer)) return {};
  Matrix found(points.rows - 1, subject.outputs());
  for (int k = 0; k < found.rows; ++k) {
    for (int i = 0; i < found.cols; ++i)
      found(k, i) = (answer.results(k + 1, i) - answer.results(0, i)) / lengths[k];
  }
  return found;
}

// A feature that is only steep has every slope in between.
bool jumps(const Subject& subject, const Witness& witness, double outside, double inside) {
  const double slack = noise::gross * std::abs(witness.expected - witness.got);
  for (int k = 0; k < halvings; ++k) {
    const double middle = std::sqrt(outside * inside);
    const Matrix there = slopes(subject, witness.inputs[0], std::array{middle});
    if (there.rows == 0) return false;
    const bool around = std::abs(there(0, witness.output) - witness.expected) < slack;
    if (!around && !(std::abs(there(0, witness.output) - witness.got) < slack)) return false;
    (around ? outside : inside) = middle;
  }
  return true;
}

// The formula passes through the point, so it has one slope at two steps and on both sides.
std::optional<Witness> other_slope_around(const Subject& subject, int input, Mode mode) {
  const Matrix right = slopes(subject, input, steps);
  std::optional<Matrix> left;
  for (int i = 0; i < right.cols; ++i) {
    for (int k = 1; k + 1 < right.rows; ++k) {
      const double around = right(k, i);
      const double gap = std::abs(around - right(k + 1, i));
      const auto is_around = [&](double slope) {
        return std::abs(slope - around) < same_share * gap;
      };
      if (!(gap > noise::gross * std::abs(around)) || !is_around(right(k - 1, i)) ||
          std::abs(around) <= noise::negligible_slope(DType::f16))
        continue;
      if (!left) {
        std::array opposite = steps;
        for (double& step : opposite) step = -step;
        left = slopes(subject, input, opposite);
      }
      if (left->rows == 0 || !is_around((*left)(k, i)) || !is_around((*left)(k - 1, i))) continue;
      const bool forward = mode == Mode::forward;
      Matrix seed(1, forward ? subject.inputs() : subject.outputs());
      seed.data[forward ? input : i] = 1;
      const Answer claimed = subject.derivative(mode, seed);
      if (!usable(claimed)) return std::nullopt;
      const Witness witness{mode,   i,    {input}, claimed.results.data[forward ? i : input],
                            around, false};
      if (std::abs(witness.got - right(k + 1, i)) < same_share * gap &&
          jumps(subject, witness, steps.at(k), steps.at(k + 1)))
        return witness;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Judgement> judge_branch_at_identity(const Subject& subject, Modes passed) {
  if (subject.order() > 1 || subject.inputs() > most_inputs || !passed.any()) return std::nullopt;
  std::vector<int> zeros = zeros_at_an_identity(subject.source());
  // Each takes a dozen calls, and a branch seldom depends on the axis.
  constexpr std::size_t most_tried = 3;
  Random random = subject.random(identity_purpose);
  while (zeros.size() > most_tried) zeros.erase(zeros.begin() + random.below(zeros.size()));
  for (const int input : zeros) {
    const auto witness =
        other_slope_around(subject, input, passed.reverse ? Mode::reverse : Mode::forward);
    if (!witness) continue;
    Judgement judgement = nothing_checked();
    for (const Mode mode : both_modes) {
      if (passed[mode]) combine(judgement, against(subject, mode, Verdict::wrong_gradient));
    }
    judgement.witness = witness;
    judgement.notes.emplace_back(
        "The function takes a narrow branch here, whose slope is not that of the formula around "
        "it");
    return judgement;
  }
  return std::nullopt;
}

}  // namespace jacfuzz
