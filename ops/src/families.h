// Each file of ops adds its own to a catalogue.
#pragma once

#include "jacfuzz/op.h"

namespace jacfuzz {

void add_arithmetic(Catalogue& catalogue);

}  // namespace jacfuzz
