#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

// An empty result cannot show that an intermediate has a pole here. So we test whether the
// derivative is finite beside the point.
bool is_finite_on_a_side(const Subject& subject, Mode mode, const Matrix& directions) {
  const Matrix points = subject.ring(subject.proportional_directions(1, 0),
                                     4 * noise::neighbour_distance(subject.dtype()));
  return std::ranges::any_of(std::array{0, 1}, [&](int side) {
    const Answer answer =
        subject.derivative_at(Matrix::of_row(points.row(side)), mode, directions, {});
    return usable(answer) && all_finite(answer.results.data);
  });
}

}  // namespace

Judgement judge_empty(const Subject& subject) {
  Judgement total = nothing_checked();
  Random random = subject.random(0);
  for (const Mode mode : both_modes) {
    const Matrix directions = subject.random_directions(mode, 1, random);
    const Answer answer = subject.derivative(mode, directions);
    Judgement judgement = usable(answer) ? Judgement{} : failure_of(subject, mode, answer);
    if (usable(answer) && subject.finite_inputs()) {
      if (!all_finite(answer.results.data)) {
        judgement = is_finite_on_a_side(subject, mode, directions)
                        ? Judgement{.verdict = Verdict::kink}
                        : against(subject, mode, Verdict::nonfinite_gradient);
      }
      if (largest_magnitude(answer.results.data) > 0)
        judgement = against(subject, mode, Verdict::wrong_gradient,
                            "it is not zero, though the Jacobian is empty");
    }
    judgement.checked.passed[mode] = judgement.verdict == Verdict::ok;
    combine(total, std::move(judgement));
  }
  return total;
}

}  // namespace jacfuzz
