// Shrinks and describes a finding whose gradient depends on how the batch is split.
#pragma once

#include "generate/generator.h"
#include "minimise/minimise.h"

namespace jacfuzz {

// With as few micro-batches and samples as the generator admits.
Finding minimise_cut(Target& target, const Generator& generator, Finding finding);

// Sentences on what the mistake looks like.
std::vector<std::string> notes_on_the_split(Target& target, const Finding& finding);

}  // namespace jacfuzz
