// A report: a case with its verdict and the numbers behind it, as one JSON document.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "report/evidence.h"
#include "report/fingerprint.h"

namespace jacfuzz {

inline constexpr int report_format = 1;

// How often each campaign met a finding, by the campaign's id.
using Hits = std::map<std::string, std::int64_t>;

// Cheap to copy. The fields that programs act on are read out; the document keeps all of them,
// those of later releases too.
class Report {
 public:
  // Throws BadInput, naming the field, if this is no report or one of a newer format.
  explicit Report(nlohmann::ordered_json document);

  const nlohmann::ordered_json& json() const;
  const Case& subject() const;
  Verdict verdict() const;
  // An error's verdict may be only a warning; see Judgement.
  bool is_error() const;
  std::string_view severity() const;
  Modes modes() const;
  int order() const;
  // The blamed op, or the user's function in place of `call`. Empty if no op is to blame.
  const std::string& blamed() const;
  const std::string& fingerprint() const;
  // What the fingerprint would have been in the scheme v1.
  std::string first_scheme_fingerprint() const;
  // What it would have been without the origin of a user's function. Otherwise the fingerprint.
  const std::string& fingerprint_by_name() const;
  Triggers triggers() const;
  const std::string& summary() const;
  const TargetInfo& target() const;
  const Mismatch& mismatch() const;
  const Hits& hits() const;
  std::int64_t total_hits() const;

  // The same report with these counts in place of its own.
  Report with_hits(const Hits& hits) const;

  // The file that holds the report or its case. Empty if there is none.
  std::filesystem::path path;

 private:
  struct Data;
  std::shared_ptr<const Data> data_;
};

// What a report says beyond the case and its judgement.
struct ReportContext {
  Hits hits;
  UserFunction function;
  Triggers triggers;
  // The file that the case was read from. Without one, the replay command names the report's own
  // file.
  std::filesystem::path source;
};

// Gathers the evidence and the standalone script from the target. Takes any verdict.
Report make_report(Target& target, const Case& c, const Judgement& judgement,
                   const ReportContext& context = {});
// Calls no target, so it also serves for a case that crashes this process.
Report make_report(const TargetInfo& target, const Case& c, const Judgement& judgement,
                   const Evidence& evidence, const ReportContext& context = {},
                   const std::string& script = {});

// Two reports of one fingerprint as one: the smaller case, each campaign's larger count, and the
// unknown fields of both. Neither the order of merging nor merging again changes the result.
Report merge_reports(const Report& a, const Report& b);

// Such as "engine-segment_max-nonfinite_gradient-forward-3f2a9c0d5e6b.json". The same for all
// reports of one fingerprint.
std::string file_name(const Report& report);

// A shell command that replays the report from its `path`. Empty for a user's own function, which
// only its caller can bind.
std::string replay_command(const Report& report);

}  // namespace jacfuzz
