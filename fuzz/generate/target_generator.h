// Generates for all that a target offers: the engine's ops, and the functions that it describes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "generate/generator.h"
#include "jacfuzz/op.h"
#include "target/target.h"

namespace jacfuzz {

// `ops` names those in scope, and `seed` orders the functions' turns. Throws BadInput if one has a
// bad signature.
std::unique_ptr<Generator> make_target_generator(const Target& target, const Catalogue& catalogue,
                                                 const std::vector<std::string>& ops,
                                                 std::uint64_t seed);

// Fresh calls of one op alone. Null if the target does not offer it.
std::unique_ptr<Generator> make_calls_of(const Target& target, const Catalogue& catalogue,
                                         const std::string& op);

}  // namespace jacfuzz
