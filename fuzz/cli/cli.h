// The whole command line as a function, for a program that has ops of its own.
#pragma once

#include "jacfuzz/op.h"

namespace jacfuzz {

// Returns the exit code. Forks, so call it before starting any thread.
int run_cli(int argc, char** argv, const Catalogue& catalogue);

}  // namespace jacfuzz
