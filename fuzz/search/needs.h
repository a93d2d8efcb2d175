// Which variations of the example's call a finding needs, and what that means for its severity.
#pragma once

#include "minimise/minimise.h"
#include "search/variations.h"

namespace jacfuzz {

// Moves the finding to a case without each variation that it does not need.
void drop_needless_variations(Target& target, Variations& variations, Finding& finding);

// Whether a finding that needs a variation is only a warning: a backward pass that raises, which is
// loud anyway, or a NaN at one exact value, such as 0, that the example's kind of data never has.
bool is_a_mere_variation(Target& target, const Variations& variations, const Finding& finding);

// Sentences on each variation that the case has, and on how to hold it fixed.
std::vector<std::string> notes_on_variations(const Variations& variations, const Finding& finding);

}  // namespace jacfuzz
