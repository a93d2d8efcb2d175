// Findings as plain text. Control characters in users' text come out as escapes.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "report/baseline.h"

namespace jacfuzz {

// Such as "nonfinite_gradient in segment_max (forward)", with the order if it is above 1.
std::string title(const Report& report);

// A few lines: the title, the summary, the case, the worst entry and the replay command. With a
// baseline that has entries, also whether the finding is new or known.
std::string describe(const Report& report, const Baseline& baseline = {});

// The first finding that fails the run, of each of the first so many groups that have one.
std::string describe_failing(std::span<const Report> findings, const Policy& policy, int most);

struct TableOptions {
  // A longer table has only a row for each group, and at most `most_groups` of those.
  std::size_t most_unfolded = 20;
  std::size_t most_groups = SIZE_MAX;
  bool with_status = true;  // New or known.
};

// The findings must be sorted. Empty if there is none.
std::string findings_table(std::span<const Report> findings, const Baseline& baseline,
                           const TableOptions& options = {});

// Such as "2 errors (1 new), 1 warning (0 new)", or "No findings".
std::string totals(std::span<const Report> findings, const Baseline& baseline);

// Such as "engine 0.1.0, fault segment-max-empty".
std::string describe(const TargetInfo& target);
std::string describe(const Baseline::Entry& entry);

// The baseline's entries that none of the reports has, or their number if that is above
// `most_listed`. Empty if there is none.
std::string describe_not_met(const Baseline& baseline, std::span<const Report> reports,
                             std::size_t most_listed = SIZE_MAX);

// Such as "1 error" or "2 errors".
std::string counted(std::int64_t count, const std::string& noun);

// One line of valid UTF-8 that cannot steer a terminal.
std::string printable(std::string_view text);

}  // namespace jacfuzz
