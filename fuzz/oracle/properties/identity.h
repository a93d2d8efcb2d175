// Code for rotations takes a branch of its own near the identity, where its formula divides zero by
// zero. That branch must have the slope of the formula around it.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

// For a subject against which nothing else stands. Elsewhere such a dead zone may be meant.
Judgement judge_branch_at_identity(const Subject& subject);

}  // namespace jacfuzz
