// An empty Jacobian has no entry to get wrong, but a mode can still raise, or give more than zeros.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

Judgement judge_empty(const Subject& subject);

}  // namespace jacfuzz
