// A judgement in words.
#pragma once

#include <string>

#include "report/evidence.h"

namespace jacfuzz {

// One sentence on one line: what went wrong, where, and what to look at.
std::string summarise(const Judgement& judgement, const Mismatch& mismatch);

// Such as "d y[0, 1] / d x[2]", or "d2 y / d x[0] d x[1]".
std::string entry_name(const Mismatch::Entry& entry);

// With at most this many significant digits; by default, the fewest that read back exactly.
std::string number_text(double x, int digits = 0);

}  // namespace jacfuzz
