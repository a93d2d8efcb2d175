#include "oracle/properties/answers.h"

#include "oracle/properties/combine.h"
#include "oracle/properties/value.h"

namespace jacfuzz {

Answers ask_modes(const Subject& subject, const Block& block) {
  Answers answers{.failures = nothing_checked()};
  for (const Mode mode : both_modes) {
    Answer answer = claim(subject, mode, block);
    Judgement judgement = usable(answer) ? Judgement{} : failure_of(subject, mode, answer);
    if (answer.status == Status::ok && primal_differs(subject, answer))
      judgement = judge_primal(subject, mode);
    if (judgement.verdict == Verdict::ok && usable(answer)) {
      answers[mode] = std::move(answer.results);
    } else if (judgement.verdict != Verdict::exception) {
      combine(answers.failures, std::move(judgement));
    } else if (subject.is_finite()) {
      answers.exceptions.push_back(std::move(judgement));
    }
  }
  return answers;
}

void excuse_at_a_singular_point(const Subject& subject, std::vector<Judgement>& exceptions) {
  if (exceptions.empty()) return;
  Random random = subject.random(0);
  const Subject neighbour = subject.neighbour(0);
  const bool defined = neighbour.status() == Status::ok && all_finite(neighbour.value());
  std::erase_if(exceptions, [&](const Judgement& exception) {
    const Mode mode = exception.modes.reverse ? Mode::reverse : Mode::forward;
    return !defined || neighbour.derivative(mode, neighbour.random_seeds(mode, 1, random)).status !=
                           Status::raised;
  });
}

}  // namespace jacfuzz
