// Finds the op to blame for what a case shows as a whole.
#pragma once

#include "oracle/oracle.h"

namespace jacfuzz {

// `whole` is the finding of `judge_whole`. It may turn out to be nobody's fault.
Judgement find_culprit(Target& target, const Case& c, Judgement whole, const JudgeOptions& options);

}  // namespace jacfuzz
