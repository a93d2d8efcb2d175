// Drives a search without libFuzzer, until its budget is spent.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "search/session.h"

namespace jacfuzz {

inline constexpr int usual_decided = 400;

// The loop ends at whichever of `runs` and `seconds` comes first. With neither, it counts decided
// cases and their work. Only `seconds` lets the clock decide anything.
struct BudgetOptions {
  std::uint64_t seed = 0;
  std::optional<std::int64_t> runs;
  std::optional<double> seconds;
  std::int64_t default_decided = usual_decided;
  bool fail_fast = false;  // Ends at the first error.
  // Checked first, and counted as runs. Those that the generator does not admit are passed over.
  std::vector<Case> starting_cases;
  std::optional<Case> example;  // Checked next, whatever the generator admits.
  double most_work = INFINITY;  // After the example, no case starts beyond so much counted work.
  std::function<bool()> stop;
  std::function<void(std::int64_t runs)> on_progress;
};

// The results are in the session's ledger and findings.
void run_search(Session& session, const BudgetOptions& options);

}  // namespace jacfuzz
