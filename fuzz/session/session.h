// What a campaign does with each case, whoever drives it: libFuzzer, or the plain loop of loop.h.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "generate/generator.h"
#include "minimise/minimise.h"
#include "report/report.h"
#include "session/backoff.h"
#include "session/ledger.h"

namespace jacfuzz {

struct SessionOptions {
  std::string campaign = "session";  // The key of the reports' `hits`.
  std::string function;              // The name of what the caller binds to the op `call`.
  // Called once for each fingerprint, as soon as its report is made.
  std::function<void(const Report&)> on_finding;
  // If set, the counts go here and carry on from what it holds.
  Ledger* ledger = nullptr;
};

class Session {
 public:
  // Both must outlive the session.
  Session(Target& target, Generator& generator, SessionOptions options = {});

  // Judges and counts a case. A new finding is confirmed, minimised and reported; a known one is
  // only counted. Returns the judgement that was counted.
  Judgement check(const Case& c) { return check_on(target_, c); }
  // The same with a stand-in for the target, such as one that survives a crash.
  Judgement check_on(Target& target, const Case& c);
  // Counts a case that cannot be judged without killing the process, and reports it as it is.
  void record_death(const Case& c, const Judgement& judgement);

  // While this returns true, findings are reported without further minimising.
  std::function<bool()> out_of_time;

  Generator& generator() const { return generator_; }
  const Ledger& ledger() const { return *ledger_; }
  // Those that this session made, in the order met, with their hits so far.
  std::vector<Report> findings() const;
  // For each verdict that decides nothing, the oracle's reason for the last such case.
  const std::string& last_detail(Verdict verdict) const {
    return details_[static_cast<int>(verdict)];
  }

 private:
  // What came of earlier cases whose first look gave one fingerprint.
  struct Lead {
    int failures = 0;  // In a fresh worker.
    int repeats = 0;   // The times that it turned into the known finding in `row`.
    std::size_t row = 0;
  };

  Judgement first_look(Target& target, const Case& c, bool thorough);
  Judgement follow_up(Target& target, const Case& c, Judgement judgement, bool thorough);
  void try_each_input_alone(Target& target, const Case& c, const Judgement& found);
  Finding shrink(Target& target, Finding finding);
  bool count_if_known(const std::string& fingerprint, Lead& lead);
  void add_finding(const Report& report);
  void count(const Case& c, const Judgement& judgement);
  std::string fingerprint_of(const Judgement& judgement) const;
  ReportContext context() const;

  Target& target_;
  Generator& generator_;
  SessionOptions options_;
  std::string target_name_;
  std::unique_ptr<Ledger> own_ledger_;
  Ledger* ledger_;
  std::unordered_map<std::string, std::size_t> op_rows_;
  std::unordered_map<std::string, std::size_t> finding_rows_;
  std::unordered_map<std::string, Lead> leads_;
  std::vector<Report> reports_;
  std::array<std::string, verdict_names.size()> details_;
  Backoff backoff_;
  int malformed_in_a_row_ = 0;
};

}  // namespace jacfuzz
