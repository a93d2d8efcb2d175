// Cuts a case into the smaller cases that it is made of.
#pragma once

#include <optional>
#include <vector>

#include "target/target.h"

namespace jacfuzz {

// Each step that a result depends on, as a case on its actual inputs, with an input of its own for
// each argument. The list ends early, with that step, if a step cannot run.
std::vector<Case> steps_of(Target& target, const Case& c);
// The sub-programs of a case of one step, on that step's operands.
std::vector<Case> bodies_of(const Case& c);

}  // namespace jacfuzz
