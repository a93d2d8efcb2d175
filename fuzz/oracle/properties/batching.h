// The target's vmap gives what a loop gives.
#pragma once

#include "oracle/oracle.h"
#include "oracle/subject.h"

namespace jacfuzz {

// For a case with `vmap`, which is at fault only if the loop is right.
Judgement judge_mapped(Target& target, const Case& c, const JudgeOptions& options);

// For a batch of seeds, in a mode whose single answers are right.
Judgement judge_batched_seeds(const Subject& subject, Mode mode);

}  // namespace jacfuzz
