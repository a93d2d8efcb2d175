#include <algorithm>

#include "oracle/measure/rounding.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int identity_purpose = 60;
constexpr int most_inputs = 256;
// A wider branch is a feature of the function.
constexpr std::array steps{2e-2, 2e-3, 2e-4, 2e-5, 2e-6, 2e-7, 2e-8, 2e-9, 2e-10};
constexpr int halvings = 24;
constexpr double same_share = 0.05;  // Of the gap between the two slopes.

bool turns(Set set) { return set == Set::unit || set == Set::rotation || set == Set::pose; }

// The zeros of those points of a set that have nothing but 0, 1 and -1, or the tangent of one.
std::vector<int> zeros_at_an_identity(const Case& c) {
  const auto is_plain = [](double x) { return x == 0 || std::abs(x) == 1; };
  std::vector<int> zeros;
  int first = 0;
  for (const std::string& name : c.wrt) {
    const Input& input = *c.find_input(name);
    const std::span data(input.tensor.data);
    const bool of_an_identity =
        input.role.tangent && std::ranges::any_of(c.inputs, [&](const Input& base) {
          return tangent_name(base.name) == name && turns(base.role.set) &&
                 std::ranges::all_of(base.tensor.data, is_plain);
        });
    const int length = point_length(input.role, input.tensor.shape);
    for (int start = 0; (turns(input.role.set) || of_an_identity) && start < std::ssize(data);
         start += length) {
      const auto point = data.subspan(start, length);
      for (int k = 0; k < length && std::ranges::all_of(point, is_plain); ++k) {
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
      const double got = claimed.results.data[forward ? i : input];
      const double inside = right(k + 1, i);
      const Witness slopes_of_both{mode, i, {input}, inside, around};
      // A flat branch under the formula's own derivative only drops what is negligible.
      const bool turned_round = is_around(got) && inside / around < -noise::gross;
      if ((turned_round || std::abs(got - inside) < same_share * gap) &&
          jumps(subject, slopes_of_both, steps.at(k), steps.at(k + 1)))
        return Witness{mode, i, {input}, got, turned_round ? inside : around};
    }
  }
  return std::nullopt;
}

}  // namespace

Judgement judge_branch_at_identity(const Subject& subject) {
  if (subject.order() > 1 || subject.inputs() > most_inputs) return nothing_checked();
  std::vector<int> zeros = zeros_at_an_identity(subject.source());
  // Each takes a dozen calls, and a branch seldom depends on the axis.
  constexpr std::size_t most_tried = 3;
  Random random = subject.random(identity_purpose);
  while (zeros.size() > most_tried) zeros.erase(zeros.begin() + random.below(zeros.size()));
  for (const int input : zeros) {
    Judgement judgement = nothing_checked();
    std::optional<Witness> witness;
    for (const Mode mode : both_modes) {
      const std::optional<Witness> found = other_slope_around(subject, input, mode);
      if (found) combine(judgement, against(subject, mode, Verdict::wrong_gradient));
      if (!witness) witness = found;
    }
    if (!witness || rounding_inside(subject, DType::f64, true) != DType::f64 ||
        std::abs(witness->got - witness->expected) <=
            subject.tolerance().absolute +
                subject.tolerance().relative * std::abs(witness->expected))
      continue;
    judgement.witness = witness;
    judgement.notes.emplace_back(
        "The function takes a narrow branch here, whose slope is not that of the formula around "
        "it");
    return judgement;
  }
  return nothing_checked();
}

}  // namespace jacfuzz
