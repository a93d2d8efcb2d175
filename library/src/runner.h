// Runs the checks of a user's function, in a forked child where that is wanted and safe.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "report/report.h"
#include "target/native/black_box_target.h"

namespace jacfuzz {

using Emit = std::function<void(const Report&)>;

struct Checks {
  std::function<void(const Emit&)> run;
  // If `run` died: checks the case that it died on, with a target that outlives a crash or a hang.
  std::function<void(Target& guarded, const Case&, const Emit&)> retry;
  // If that found no error: reports the death as it is, without calling the function.
  std::function<void(const Case&, const Judgement&, const Emit&)> record_death;
};

// The reports that were emitted. A death ends the checks. Throws BadInput if they throw.
std::vector<Report> run_checks(BlackBoxTarget& target, const Checks& checks,
                               std::optional<bool> isolate, double timeout);

}  // namespace jacfuzz
