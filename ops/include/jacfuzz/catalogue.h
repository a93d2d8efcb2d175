// The built-in ops, by name.
#pragma once

#include "jacfuzz/op.h"

namespace jacfuzz {

const Catalogue& builtin_catalogue();

}  // namespace jacfuzz
