// All that a program needs to add ops to the engine and have the command line for them.
#pragma once

#include <initializer_list>

#include "jacfuzz/array_ops.h"
#include "jacfuzz/elementwise.h"
#include "jacfuzz/kernel.h"
#include "jacfuzz/op.h"
#include "jacfuzz/transforms.h"

namespace jacfuzz {

// The whole `jacfuzz` command, with these ops beside the built-in ones in the family "user".
// Returns the exit code. Forks, so call it before starting any thread.
int run_with_ops(int argc, char** argv, std::initializer_list<const Op*> ops);

}  // namespace jacfuzz
