// Baselines of accepted findings, and the rule for which findings fail a run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

#include "report/report.h"

namespace jacfuzz {

struct Baseline {
  struct Entry {
    std::string fingerprint;
    std::string reason;
    std::string finding;  // A title for the reader; may be empty.
  };
  std::map<std::string, Entry> entries;  // By fingerprint.

  // Null if the finding is new.
  const Entry* find(const std::string& fingerprint) const;
  // The entries that none of these reports has.
  std::vector<Entry> not_met(std::span<const Report> reports) const;
};

// Throws BadInput, naming the file and the field.
Baseline read_baseline(const std::filesystem::path& file);

// Adds the findings to the file. What it already holds stays, and so do the reasons in `known`.
// Returns the baseline as written. Throws BadInput if the file exists and is no baseline.
Baseline write_baseline(const std::filesystem::path& file, std::span<const Report> findings,
                        const Baseline& known);

// Lets a reader of folders pass over a baseline that is kept beside its reports.
bool is_baseline(const nlohmann::ordered_json& document);

enum class FailOn : std::uint8_t { error, warning };

struct Policy {
  Baseline baseline;
  FailOn fail_on = FailOn::error;

  // Whether a finding with this verdict and fingerprint fails the run.
  bool fails(Verdict verdict, const std::string& fingerprint) const;
  bool fails(const Report& report) const { return fails(report.verdict(), report.fingerprint()); }
  // 2 if there was bad input or nothing was checked, else 1 if a finding fails, else 0.
  int exit_code(std::span<const Report> reports, bool trouble) const;
};

}  // namespace jacfuzz
