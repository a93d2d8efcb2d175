// What a campaign is asked to do.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "campaign/target_choice.h"
#include "report/baseline.h"

namespace jacfuzz {

struct Shard {
  int index = 1;  // From 1.
  int count = 1;
};

struct CampaignOptions {
  TargetChoice target;
  std::vector<std::string> ops;  // Empty for all that the target has.
  std::string compiler;          // If set, most of the time goes to compiling sound cases with it.
  std::optional<double> seconds;
  std::optional<std::int64_t> runs;
  std::uint64_t seed = 0;
  int jobs = 1;
  Shard shard;
  std::filesystem::path corpus;  // Empty to start from nothing and keep nothing.
  std::filesystem::path reports = "jacfuzz-out/reports";
  bool fail_fast = false;
  bool guided = true;
  Policy policy;
};

}  // namespace jacfuzz
