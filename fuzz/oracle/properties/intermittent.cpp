#include "oracle/properties/properties.h"

namespace jacfuzz {

Judgement judge_intermittent(const Subject& subject, Mode mode) {
  constexpr int purpose = 90;
  constexpr int batch = 25;
  if (subject.is_random()) return not_repeatable();
  // At a tie, a mode may choose another slope each time.
  const Subject steady = subject.neighbour(purpose).value_or(subject);
  Random random = subject.random(purpose);
  const Matrix direction = steady.random_directions(mode, 1, random);
  const int most_calls = subject.is_huge() ? batch : 12 * batch;
  Judgement judgement = against(subject, mode, Verdict::wrong_gradient);
  int calls = 0;
  int seen = 0;
  for (; calls < most_calls && seen < 2; calls += batch) {
    std::vector<Answer> answers(batch);
    std::ranges::generate(answers, [&] { return steady.derivative(mode, direction); });
    const auto rivals = [&](const Answer& answer) {
      return std::ranges::count_if(answers, [&](const Answer& other) {
        return gross_difference(subject, mode, answer, other).has_value();
      });
    };
    const Answer& usual = *std::ranges::min_element(answers, {}, rivals);
    for (const Answer& answer : answers) {
      const std::optional<Witness> difference = gross_difference(subject, mode, answer, usual);
      if (difference && seen++ == 0) judgement.witness = difference;
    }
  }
  judgement.intermittent = true;
  judgement.flaky = seen == 0;
  if (seen > 0) judgement.notes = {how_often(seen + 1, calls + 2, "repeated calls")};
  return judgement;
}

}  // namespace jacfuzz
