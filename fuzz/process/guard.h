// A target that outlives a call which crashes or hangs.
#pragma once

#include "process/supervisor.h"

namespace jacfuzz {

// Tries each call in a throwaway process before making it, and answers Status::crashed or
// Status::timed_out in its place if that process dies or takes more than `timeout` seconds.
std::unique_ptr<Target> make_guarded_target(Target& target, double timeout, Heartbeat& heartbeat);

}  // namespace jacfuzz
