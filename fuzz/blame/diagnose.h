// Judges a case, and finds the op to blame for a finding.
#pragma once

#include <functional>

#include "oracle/judge.h"

namespace jacfuzz {

struct DiagnoseOptions {
  Effort effort;
  bool screens = false;  // Judges only what a screening leaves open.
  // If this returns false the case is left as it was screened. It lets a search on a costly target
  // stop paying for what it has met many times.
  std::function<bool(const Suspicion&)> worth_judging;
};

// For the many cases of a search.
inline DiagnoseOptions quickly() { return {search_effort, true}; }

// Both throw BadInput if the case is malformed.
Judgement diagnose(Target& target, const Case& c, const DiagnoseOptions& options = {});
// Takes the case as one function, and blames no op.
Judgement diagnose_whole(Target& target, const Case& c, const DiagnoseOptions& options = {});
// The other half of `diagnose`. The finding `whole` may turn out to be nobody's fault.
Judgement find_culprit(Target& target, const Case& c, Judgement whole,
                       const DiagnoseOptions& options);

}  // namespace jacfuzz
