// Each mode gives the Jacobian that the reference shows.
#pragma once

#include "oracle/effort.h"
#include "oracle/subject.h"

namespace jacfuzz {

// A report holds no Jacobian with more entries than this, and none is taken whole.
inline constexpr int max_jacobian_entries = 10000;

// Judges the first derivative of a subject in both modes.
Judgement judge_jacobian(const Subject& subject, const Effort& effort);

}  // namespace jacfuzz
