// Builds a judgement from those of its modes and nestings.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

// The start of a sum of judgements.
inline Judgement nothing_checked() { return {.verdict = Verdict::unsupported}; }
// Keeps the graver verdict, and lists the modes of both if they are equally severe findings.
void combine(Judgement& total, Judgement part);

// Names the mode if the verdict is a finding.
Judgement against(const Subject& subject, Mode mode, Verdict verdict, std::string detail = {});

// For an answer that is not usable.
Judgement failure_of(const Subject& subject, Mode mode, const Answer& answer);
// For a plain call that is not `ok`.
Judgement failure_of(const Values& values);

Judgement not_repeatable();
inline Judgement out_of_domain(std::string detail) {
  return {.verdict = Verdict::out_of_domain, .detail = std::move(detail)};
}

}  // namespace jacfuzz
