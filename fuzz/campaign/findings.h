// A campaign's findings, as its parent process keeps and saves them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "report/report.h"
#include "search/ledger.h"

namespace jacfuzz {

class CampaignFindings {
 public:
  CampaignFindings(std::filesystem::path folder, std::string campaign)
      : folder_(std::move(folder)), campaign_(std::move(campaign)) {}

  // Returns whether no job has reported this fingerprint before.
  bool add(const Report& report);
  // Takes the hits from the jobs' ledgers.
  void count(std::span<const Ledger* const> ledgers);
  // Writes those that have changed. Returns warnings; throws if it cannot write.
  std::vector<std::string> save();

  // With this campaign's cases and hits, whatever else the folder holds. Errors come first.
  std::vector<Report> reports() const;
  // The least number of runs after which a job met the finding.
  std::map<std::string, std::int64_t> first_runs() const;

 private:
  struct Entry {
    Report report;
    std::filesystem::path path;
    std::int64_t hits = 1;
    std::int64_t first_run = 0;
    bool saved = false;
  };
  Report counted(const Entry& entry) const;

  std::filesystem::path folder_;
  std::string campaign_;
  std::map<std::string, Entry> entries_;
};

}  // namespace jacfuzz
