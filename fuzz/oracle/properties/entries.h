// Judges a block of the Jacobian entry by entry.
#pragma once

#include "oracle/effort.h"
#include "oracle/properties/grading.h"

namespace jacfuzz {

Judgement judge_entries(const Reference& reference, Block block, const Effort& effort);

// Whether a charge about this block is upheld at another point too, for the same entry.
bool recurs_at(const Reference& reference, const Block& block, const Subject& neighbour,
               const Charge& charge, const Effort& effort);

}  // namespace jacfuzz
