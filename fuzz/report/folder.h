// Folders of reports: one JSON file for each fingerprint.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "report/harm.h"

namespace jacfuzz {

struct SavedReport {
  Report report;       // As it now stands in the folder, with its `path`.
  bool first = false;  // The folder had no report of this fingerprint.
  // Files that stood in its place and cannot be merged, each with the cause. They are left alone.
  std::vector<std::string> problems;
};

// Merges a finding into the folder, which is created if need be. The write is atomic, and any
// number of processes may share the folder. To update a count, save `report.with_hits(...)` again:
// an id's count only ever grows, so give each job an id of its own. Throws if it cannot write.
SavedReport save_report(const std::filesystem::path& folder, const Report& report);

struct LoadedReports {
  std::vector<Report> findings;       // One for each fingerprint, as `sort_findings` leaves them.
  std::vector<std::string> problems;  // One for each path that cannot be used, with the cause.
};

// Reads report files, and every *.json in and below folders. Passes over baselines and hidden
// files.
LoadedReports load_reports(std::span<const std::filesystem::path> paths);

}  // namespace jacfuzz
