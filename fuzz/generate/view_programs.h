// Programs that take a view of a value, write to that in place, and go on with the value. A
// compiler has to rewrite those before it can differentiate them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "generate/generator.h"
#include "jacfuzz/op.h"
#include "target/target.h"

namespace jacfuzz {

// Adds them to what a generator of the catalogue's ops in `scope` draws. A target offers an op in
// place under its name with an underscore. Without any, the programs have only the views.
std::unique_ptr<Generator> with_view_programs(std::unique_ptr<Generator> plain,
                                              const Catalogue& catalogue,
                                              const std::vector<std::string>& scope,
                                              const std::vector<OpInfo>& offered);

}  // namespace jacfuzz
