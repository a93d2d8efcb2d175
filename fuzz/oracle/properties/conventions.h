// However autograd calls a backward pass, it has to give the same gradient and leave the rest
// alone. Each way is held against the plain one, so this needs no reference.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

// The first convention that the function breaks, if any. `has_memory`: the target's tensors have
// strides, and can be written to.
Judgement judge_conventions(const Subject& subject, bool has_memory);

// Such memory makes any other check fail at random, so this one explains them.
Judgement judge_uninitialised_memory(const Subject& subject);

}  // namespace jacfuzz
