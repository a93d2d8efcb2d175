// Drives a search without libFuzzer, until its budget is spent.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "search/session.h"

namespace jacfuzz {

// The loop ends at whichever of `runs` and `seconds` comes first. With neither, it counts decided
// cases, so that the load of the machine does not choose what is checked.
struct BudgetOptions {
  std::uint64_t seed = 0;
  std::optional<std::int64_t> runs;
  std::optional<double> seconds;
  std::int64_t default_decided = 2000;
  // The processor time of the function and the loop together; by default, that of this process.
  std::function<double()> cpu_seconds;
  bool fail_fast = false;  // Ends at the first error.
  // Checked first, and counted as runs. Those that the generator does not admit are passed over.
  std::vector<Case> starting_cases;
  std::function<bool()> stop;
};

// The results are in the session's ledger and findings.
void run_search(Session& session, const BudgetOptions& options);

}  // namespace jacfuzz
