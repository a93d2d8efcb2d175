// Shrinks a signature's sizes by bisection, so that the edge of a tile shows.
#pragma once

#include "generate/generator.h"
#include "minimise/minimise.h"

namespace jacfuzz {

// Sizes up to this one are no clue.
inline constexpr int longest_small_size = 8;

// With a shorter size, and the same values as far as they are left. They are the first along each
// axis or, if `from_the_end`, the last. Empty if the signature allows no shorter size up to
// `length`.
std::optional<Case> cropped(const Generator& generator, const Case& c, std::size_t size, int length,
                            bool from_the_end);

// With every size cropped to a small one, as far as the signature allows. Empty if none can be.
std::optional<Case> small_crop(const Generator& generator, const Case& c);

// Uses the options' `thorough` and `stop`.
Finding minimise_sizes(Target& target, const Generator& generator, Finding finding,
                       const MinimiseOptions& options);

}  // namespace jacfuzz
