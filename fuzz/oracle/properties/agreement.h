// Where finite differences cannot judge an op, its modes must at least be finite and agree.
#pragma once

#include "oracle/claim.h"
#include "oracle/effort.h"

namespace jacfuzz {

Judgement judge_agreement(const Subject& subject, const Block& block, const Effort& effort);

}  // namespace jacfuzz
