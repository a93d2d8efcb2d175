// The `triage` command.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <vector>

#include "report/baseline.h"

namespace jacfuzz {

struct TriageOptions {
  std::vector<std::filesystem::path> paths;  // Folders or report files.
  Policy policy;
  std::filesystem::path html;            // Empty for none.
  std::filesystem::path write_baseline;  // Empty for none.
  std::vector<std::string> accept;       // Fingerprints and groups, for the baseline.
  std::string reason;
  bool all = false;  // The table has a row for each finding, however many there are.
  bool json = false;
};

// Returns the exit code. A bad report is named on `err`, and the rest are still shown. Throws if a
// file cannot be written.
int triage(const TriageOptions& options, std::ostream& out, std::ostream& err);

}  // namespace jacfuzz
