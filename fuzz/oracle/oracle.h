// The oracle: judges a case on a target. It knows no op.
#pragma once

#include <functional>

#include "oracle/verdict.h"

namespace jacfuzz {

// What a quick look at a case suspects, before the costly work of settling it.
struct Suspicion {
  Modes modes;
  int order = 1;
  bool raised = false;
  bool nonfinite = false;
  bool narrow_only = false;  // The mode is right in f64.
  bool extreme = false;  // The inputs are so large or small that rounding is the likelier cause.
};

// What a campaign grants a case at first, since a few extreme ones would take all its time.
inline constexpr double campaign_exact_seconds = 0.004;

struct JudgeOptions {
  // Takes the full Jacobian wherever it is small enough, and also settles entries below the noise
  // of a difference in doubles. A campaign is thorough for a sample of its cases.
  bool thorough = true;
  // About how long each part of the case may spend in MPFR before it is left `inconclusive`.
  double exact_seconds = 1.5;
  // Looks for rounding inside the function before anything else. Otherwise that waits until the
  // case fails to pass, which misses a rule that leaves out a branch that rounds.
  bool seeks_rounding = true;
  // An earlier case has convicted the function, and found no rounding in it.
  bool rules_out_rounding = false;
  // Also calls the backward pass in every other way, and checks a given reference itself.
  bool tries_conventions = true;
  // If this returns false the case is left as it was screened. It lets a search on a costly target
  // stop paying for what it has met many times.
  std::function<bool(const Suspicion&)> worth_settling;
  // Ends at the most urgent entries if they show nothing.
  bool settles_partly = false;
  // Sets one defence aside, to show what it is needed for.
  std::string_view without_defence;
};

// Throws BadInput if the case is malformed.
Judgement judge(Target& target, const Case& c, const JudgeOptions& options = {});

// As `judge`, but takes the case as one function and blames no op.
Judgement judge_whole(Target& target, const Case& c, const JudgeOptions& options = {});

// False if the case has an op that the target declares beyond finite differences.
bool differences_can_judge(const Target& target, const Case& c);

}  // namespace jacfuzz
