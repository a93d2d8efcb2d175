// Shrinks a signature's sizes by bisection, so that the edge of a tile shows.
#pragma once

#include "generate/generator.h"
#include "minimise/minimise.h"

namespace jacfuzz {

// Sizes up to this one are no clue.
inline constexpr int longest_small_size = 8;

// Uses the options' `thorough` and `stop`.
Finding minimise_sizes(Target& target, const Generator& generator, Finding finding,
                       const MinimiseOptions& options);

}  // namespace jacfuzz
