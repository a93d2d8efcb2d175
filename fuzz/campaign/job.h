// One process of a campaign.
#pragma once

#include <atomic>

#include "campaign/libfuzzer.h"
#include "campaign/options.h"
#include "process/supervisor.h"
#include "search/guidance.h"

namespace jacfuzz {

// In shared memory, for all jobs.
struct Signals {
  std::atomic<bool> stop;
  std::atomic<bool> half_time;
};

// In shared memory, so that the parent can read it and a job's next process can carry on.
struct JobState {
  Ledger ledger;
  SeenFeatures seen;
  int starts;
  std::size_t stored_inputs_read;
  double mpfr_seconds;
  Heartbeat heartbeat;
};

struct JobPlan {
  const CampaignOptions& options;
  const Catalogue& catalogue;
  const std::vector<std::filesystem::path>& stored_inputs;
  int index;
  Signals& signals;
  JobState& state;
};

// Sends {"target", "ops"} when it is ready, then {"report"} for each finding and {"notice"} for
// what the user should know.
void run_job(const JobPlan& plan, const Outbox& outbox);

}  // namespace jacfuzz
