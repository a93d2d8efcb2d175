// The jobs of a caller of the pipe protocol, such as the Python package.
#pragma once

#include "target/pipe/pipe_target.h"

namespace jacfuzz {

// Does the job that the caller's hello names, and tells it the outcome. False if that is an error,
// or if the caller has gone.
bool run_job(std::string greeting, Connection& caller);

}  // namespace jacfuzz
