// Where finite differences cannot judge an op, its modes must at least be finite and agree.
#pragma once

#include "oracle/probe/claim.h"

namespace jacfuzz {

Judgement judge_agreement(const Subject& subject);

}  // namespace jacfuzz
