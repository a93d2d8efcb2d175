#include "oracle/combine.h"

#include <algorithm>

namespace jacfuzz {
namespace {

// What was not offered gives way to anything that was checked.
int rank(Verdict verdict) {
  return verdict == Verdict::unsupported ? static_cast<int>(verdict_names.size())
                                         : static_cast<int>(verdict);
}

}  // namespace

void combine(Judgement& total, Judgement part) {
  if (rank(part.verdict) < rank(total.verdict)) std::swap(total, part);
  total.modes_differ = total.modes_differ || part.modes_differ;
  if (total.detail.empty() && total.verdict == part.verdict) total.detail = part.detail;
  if (!is_finding(part.verdict) || is_error(part.verdict) != is_error(total.verdict)) return;
  total.by_a_neighbour = total.by_a_neighbour || part.by_a_neighbour;
  total.modes.reverse = total.modes.reverse || part.modes.reverse;
  total.modes.forward = total.modes.forward || part.modes.forward;
  total.modes.vmap = total.modes.vmap || part.modes.vmap;
  for (Nesting& nesting : part.nestings) {
    if (std::ranges::count(total.nestings, nesting) == 0)
      total.nestings.push_back(std::move(nesting));
  }
  std::ranges::sort(total.nestings);
}

Judgement against(const Subject& subject, Mode mode, Verdict verdict, std::string detail) {
  Judgement judgement{.verdict = verdict, .detail = std::move(detail)};
  if (!is_finding(verdict)) return judgement;
  judgement.modes[mode] = true;
  if (subject.order() > 1) judgement.nestings = {subject.nesting(mode)};
  return judgement;
}

Verdict verdict_of(Status status, Verdict if_raised) {
  switch (status) {
    case Status::unsupported:
      return Verdict::unsupported;
    case Status::raised:
      return if_raised;
    case Status::crashed:
      return Verdict::crash;
    case Status::timed_out:
      return Verdict::timeout;
    case Status::ok:
      break;
  }
  return Verdict::ok;
}

Judgement failure_of(const Subject& subject, Mode mode, const Answer& answer) {
  if (answer.status == Status::ok) {
    return against(subject, mode, Verdict::wrong_gradient, "the derivative has the wrong shape");
  }
  return against(subject, mode, verdict_of(answer.status, Verdict::exception), answer.message);
}

}  // namespace jacfuzz
