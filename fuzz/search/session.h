// What a search does with each case: check it, follow up a finding, minimise it and record it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "generate/generator.h"
#include "minimise/triggers.h"
#include "report/report.h"
#include "search/backoff.h"
#include "search/ledger.h"
#include "search/mixtures.h"
#include "search/variations.h"

namespace jacfuzz {

struct SessionOptions {
  std::string campaign = "session";  // The key of the reports' `hits`.
  // If it has a name, every suspicion is judged until an error is found, and a finding that does
  // not recur is reported as flaky. A campaign on a framework's many functions cannot afford that.
  UserFunction function;
  CallsOf calls_of;
  // Called once for each fingerprint, as soon as its report is made.
  std::function<void(const Report&)> on_finding;
  // An error that it accepts fails nothing, so the search goes on as if there were none.
  std::function<bool(const Report&)> accepts;
  // Whether the target can answer nothing more after a verdict. Such a finding is not minimised.
  std::function<bool(Verdict)> loses_its_target;
  // If set, the counts go here and carry on from what it holds.
  Ledger* ledger = nullptr;
  Variations* variations = nullptr;  // If set, this is the session's generator too.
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
  void note_cut_short(std::string_view owed) { ledger_->cut_short = owed; }
  void note_example(const Judgement& judgement);

  // While this returns true, findings are reported without further minimising.
  std::function<bool()> out_of_time;

  bool has_error() const { return has_error_; }
  bool has_lost_its_target() const { return has_lost_its_target_; }
  Target& target() const { return target_; }
  Generator& generator() const { return generator_; }
  Variations* variations() const { return options_.variations; }
  const Ledger& ledger() const { return *ledger_; }
  // Those that this session made, in the order met, with their hits so far.
  std::vector<Report> findings() const;

 private:
  // What came of earlier cases whose first look gave one symptom.
  struct History {
    unsigned hits = 0;
    int failures = 0;  // In a fresh worker.
    int repeats = 0;   // The times that it turned into the known finding in `row`.
    std::size_t row = 0;
  };

  bool for_a_user() const { return !options_.function.name.empty(); }
  Judgement first_look(Target& target, const Case& c, bool thorough);
  Judgement follow_up(Target& target, Finding finding, bool thorough);
  std::vector<const Variation*> variations_of(const Case& c) const;
  bool is_only_a_warning(Target& target, Finding& finding) const;
  bool was_followed_up(Finding& finding, History& history);
  void prefer_ordinary_values(Target& target, Finding& finding) const;
  void count_sighting(Finding& finding);
  bool confirm(Target& target, Finding& finding) const;
  bool confirm_afresh(Target& target, Finding& finding) const;
  RoundingSearch rounding_search(const Case& c);
  bool tries_conventions(const Case& c) const;
  bool widens_rules(const Case& c) const;
  std::int64_t runs_of(const Case& c) const;
  Judgement report(Target& target, Finding finding, History& history);
  void try_each_input_alone(Target& target, const Case& c, const Judgement& found);
  bool is_ranked(const Finding& finding) const;
  Finding shrink(Target& target, Finding finding);
  bool count_if_known(const Judgement& judgement, Triggers triggers, History& history);
  void add_finding(const Report& report);
  void count(const Case& c, const Judgement& judgement);
  std::string symptom_of(const Judgement& judgement) const;
  ReportContext context(Triggers triggers) const;

  Target& target_;
  Generator& generator_;
  SessionOptions options_;
  std::string target_name_;
  std::unique_ptr<Ledger> own_ledger_;
  Ledger* ledger_;
  std::unordered_map<std::string, std::size_t> op_rows_;
  std::unordered_multimap<std::string, std::size_t> finding_rows_;  // By symptom.
  std::unordered_map<std::string, History> histories_;
  std::vector<std::pair<Report, std::size_t>> reports_;  // Each with its row.
  Backoff backoff_;
  Mixtures mixtures_;
  bool has_error_ = false;
  bool has_lost_its_target_ = false;
  int flaky_cases_ = 0;
  std::unordered_map<std::string, std::int64_t> rounding_cases_;  // By op.
  int malformed_in_a_row_ = 0;
};

}  // namespace jacfuzz
