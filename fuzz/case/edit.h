// Edits that keep a case well-formed.
#pragma once

#include <vector>

#include "case/case.h"

namespace jacfuzz {

// The positions of the steps that a result depends on.
std::vector<std::size_t> live_steps(const Case& c);
// Removes the steps and inputs that no result depends on.
void drop_unused(Case& c);
// The same numbers, with every float input in f64.
Case widened(Case c);
Case uncompiled(Case c);

}  // namespace jacfuzz
