// A mode gives the same answer each time, which a race between threads does not.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

// For a mode that has given two grossly different answers to one query. The finding is `flaky`
// unless that is seen again.
Judgement judge_intermittent(const Subject& subject, Mode mode);

}  // namespace jacfuzz
