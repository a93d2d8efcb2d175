// Judges a case as one function, through its orders and its vmap, and blames no op.
#pragma once

#include "oracle/oracle.h"

namespace jacfuzz {

// False if the case has an op that the target declares beyond finite differences.
bool differences_can_judge(const Target& target, const Case& c);

Judgement judge_whole(Target& target, const Case& c, const JudgeOptions& options);

}  // namespace jacfuzz
