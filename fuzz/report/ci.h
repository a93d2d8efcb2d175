// What CI services read: JUnit XML, SARIF and a Markdown job summary. Each is returned as text.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jacfuzz/op.h"
#include "report/baseline.h"

namespace jacfuzz {

// Indexed by Verdict.
using VerdictCounts = std::array<std::int64_t, verdict_names.size()>;

std::int64_t all_cases(const VerdictCounts& counts);
std::int64_t decided_cases(const VerdictCounts& counts);
// Such as "950 ok, 47 kink, 3 wrong_gradient", the most frequent first; or "no cases".
std::string describe(const VerdictCounts& counts);

// What a campaign reached of one op, counting every case that names it.
struct OpReach {
  std::string op;
  VerdictCounts verdicts{};
  std::vector<DType> dtypes;
  std::vector<int> orders;
};

struct CampaignOutcome {
  TargetInfo target;
  std::uint64_t seed = 0;
  std::string shard;  // Such as "2/4"; empty if the campaign is not split.
  double seconds = 0;
  VerdictCounts verdicts{};
  std::vector<OpReach> ops;  // Every op in scope, also those that no case named.
  std::vector<Report> findings;
  // Why the run exits with 2, such as that nothing could be checked. Empty if it does not.
  std::vector<std::string> problems;
};

struct ReplayedCase {
  std::string path;
  std::optional<Report> report;  // Absent if the file could not be used.
  // Why the file could not be used or, beside a report, why it fails all the same, such as a
  // verdict that varies.
  std::string problem;
  double seconds = 0;
};

// A test for each op and one for each finding.
std::string campaign_junit(const CampaignOutcome& outcome, const Policy& policy);
// A test for each case.
std::string replay_junit(std::span<const ReplayedCase> cases, const Policy& policy);

// A result for each finding, located at its op's definition in the catalogue.
std::string campaign_sarif(const CampaignOutcome& outcome, const Policy& policy,
                           const Catalogue& catalogue);

// To be appended to a file such as $GITHUB_STEP_SUMMARY.
std::string campaign_markdown(const CampaignOutcome& outcome, const Policy& policy);

}  // namespace jacfuzz
