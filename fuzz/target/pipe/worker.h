// Frameworks as targets, each in a Python worker behind the pipe protocol.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "target/target.h"

namespace jacfuzz {

// Those whose adapters spell the engine's ops, in the Python package that the program carries.
std::vector<std::string> framework_names();

struct WorkerOptions {
  std::string framework;  // One of framework_names.
  std::string python;     // Empty for $JACFUZZ_PYTHON, or else python3.
  // A query that takes longer has hung. Importing the framework is allowed much more.
  double timeout_seconds = 30;
  // If set and true, the wait for an answer ends at once, with Status::unsupported.
  std::function<bool()> stop;
  std::filesystem::path functions;  // A user's table, in place of all the framework's ops.
};

// Starts a worker, and throws BadInput if the interpreter or the framework is missing. A worker
// that dies or hangs is replaced at the next query, and none outlives this process. After fork(),
// the child's copy of the target starts a worker of its own. ops() lists the engine's ops that the
// framework has; any other op is Status::unsupported.
std::unique_ptr<Target> make_framework_target(WorkerOptions options);

}  // namespace jacfuzz
