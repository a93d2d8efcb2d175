// The target's vmap gives what a loop gives.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

using JudgeOrders = std::function<Judgement(Function& function, const Case& c)>;

// For a case with `vmap`, which is at fault only if the loop is right.
Judgement judge_mapped(Target& target, const Case& c, const JudgeOrders& judge_orders);

// For batches of seeds, where the answers to single ones are right.
Judgement judge_batched_seeds(const Subject& subject);

}  // namespace jacfuzz
