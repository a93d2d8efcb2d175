// Code for rotations takes a branch of its own near the identity, where its formula divides zero by
// zero. That branch must have the slope of the formula around it.
#pragma once

#include <optional>

#include "oracle/subject.h"

namespace jacfuzz {

// The modes have passed, and so give the branch's own slope. Elsewhere such a dead zone may be
// meant.
std::optional<Judgement> judge_branch_at_identity(const Subject& subject, Modes passed);

}  // namespace jacfuzz
