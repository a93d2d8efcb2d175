// A campaign: a parent that watches its jobs, saves what they find, and adds up their counts.
#pragma once

#include <iosfwd>
#include <map>

#include "campaign/options.h"
#include "report/ci.h"

namespace jacfuzz {

struct CampaignResult {
  CampaignOutcome outcome;
  std::map<std::string, std::int64_t> first_runs;  // By fingerprint.
  std::int64_t compiled_runs = 0;                  // That were decided.
  double cpu_seconds = 0;
  double mpfr_seconds = 0;
  bool interrupted = false;
};

// Ends at a limit of the options, or on SIGINT or SIGTERM. Throws if no job can start; later
// trouble, such as a full disk, is in the outcome's problems.
CampaignResult run_campaign(const CampaignOptions& options, const Catalogue& catalogue,
                            std::ostream& progress);

}  // namespace jacfuzz
