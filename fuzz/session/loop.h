// Drives a session without libFuzzer, inside the caller's process.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "session/session.h"

namespace jacfuzz {

// The loop ends at whichever limit comes first. Set at least one.
struct LoopOptions {
  std::uint64_t seed = 0;
  std::optional<std::int64_t> runs;
  std::optional<double> seconds;
  bool fail_fast = false;  // Ends at the first error.
  bool guided = true;      // Otherwise every case is a fresh draw.
  // Checked first, and counted as runs. Those that the generator does not admit are passed over.
  std::vector<Case> starting_cases;
  std::function<bool()> stop;
};

// The results are in the session's ledger and findings.
void run_loop(Session& session, const LoopOptions& options);

}  // namespace jacfuzz
