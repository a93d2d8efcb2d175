// Judges a block of the Jacobian entry by entry.
#pragma once

#include "oracle/measure/reference.h"

namespace jacfuzz {

Judgement judge_entries(const Reference& reference, Block block);

}  // namespace jacfuzz
