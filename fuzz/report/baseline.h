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
  std::multimap<std::string, Entry, std::less<>> entries;  // By the symptom in their fingerprints.
  std::filesystem::path file;                              // Empty if it was not read from one.

  void add(const Entry& entry);
  // The entry that covers a finding. Null if the finding is new.
  const Entry* find(const Report& report) const;
  const Entry* find(std::string_view fingerprint) const;
  // The entries that none of these reports has.
  std::vector<Entry> not_met(std::span<const Report> reports) const;
};

// Throws BadInput, naming the file and the field.
Baseline read_baseline(const std::filesystem::path& file);

// Adds the findings to the file. What it already holds stays, and so do the reasons in `known`.
// A `reason` is that of every one of the findings.
// An entry of the scheme v1, or one that knows a function by its name alone, gives way to the
// findings that it covers, which take over its fields. Returns the baseline as written. Throws
// BadInput if the file exists and is no baseline.
Baseline write_baseline(const std::filesystem::path& file, std::span<const Report> findings,
                        const Baseline& known, const std::string& reason = {});
// All that the file holds, or an empty baseline if there is no such file.
std::string baseline_text(const std::filesystem::path& file);
// What accepts a finding, but for the reason.
nlohmann::ordered_json baseline_entry(const Report& finding);

// Lets a reader of folders pass over a baseline that is kept beside its reports.
bool is_baseline(const nlohmann::ordered_json& document);

enum class FailOn : std::uint8_t { error, warning };

struct Policy {
  Baseline baseline;
  FailOn fail_on = FailOn::error;

  bool fails(const Report& report) const;
  // 2 if there was bad input or nothing was checked, else 1 if a finding fails, else 0.
  int exit_code(std::span<const Report> reports, bool trouble) const;
};

}  // namespace jacfuzz
