// Shrinks a finding while its verdict holds.
#pragma once

#include <functional>

#include "blame/diagnose.h"

namespace jacfuzz {

struct Finding {
  Case c;
  Judgement judgement;  // Of exactly this case.
};

struct MinimiseOptions {
  int max_checks = 2000;
  bool thorough = true;  // Judges each candidate, and lets no screening clear it.
  // If set, only cases that it accepts are tried.
  std::function<bool(const Case&)> admits;
  // If set, it is applied to each case with smaller shapes, as Generator::repaired.
  std::function<Case(Case)> repair;
  // If set and true, the smallest case so far is returned at once.
  std::function<bool()> stop;
  // For a case that someone wrote, whose names mean something.
  bool keep_names = false;
  // For a large case whose sizes are minimal already. Its recipes stay true.
  bool keep_data = false;
};

// How to look for this finding again.
inline DiagnoseOptions options_for(const Judgement& wanted, bool thorough) {
  return {.effort = {.longest_side = thorough ? longest_whole_side : longest_side_in_a_search,
                     .tries_conventions = !wanted.convention.empty() || wanted.reference_at_fault,
                     .rounding = wanted.checked.precision != DType::f64 || thorough
                                     ? RoundingSearch::always
                                     : RoundingSearch::never},
          .screens = !thorough};
}
bool is_the_same_finding(const Judgement& found, const Judgement& wanted);
// Moves the finding to that case if it shows there too.
bool recurs_in(Target& target, Case c, Finding& finding);

// Moves to the judgement's culprit, then drops steps, axes and elements and rounds values. The
// verdict stays, as do an error's modes and order, and the blamed op once there is one.
Finding minimise(Target& target, Finding finding, const MinimiseOptions& options = {});

}  // namespace jacfuzz
