#include "session/session.h"

#include <bit>
#include <chrono>
#include <optional>
#include <utility>

#include "oracle/oracle.h"
#include "report/fingerprint.h"

namespace jacfuzz {
namespace {

constexpr int thorough_one_in = 128;
// After this many tries with one outcome, a lead is no longer followed every time.
constexpr int patience = 3;
constexpr int most_malformed_in_a_row = 100;
constexpr std::chrono::seconds longest_slow_shrink{6};

}  // namespace

Session::Session(Target& target, Generator& generator, SessionOptions options)
    : target_(target),
      generator_(generator),
      options_(std::move(options)),
      target_name_(target.info().name),
      own_ledger_(options_.ledger == nullptr ? std::make_unique<Ledger>() : nullptr),
      ledger_(own_ledger_ ? own_ledger_.get() : options_.ledger) {
  for (const Ledger::OpRow& row : ledger_->ops())
    op_rows_.emplace(row.name.view(), op_rows_.size());
  for (const Ledger::FindingRow& row : ledger_->findings()) {
    finding_rows_.emplace(row.fingerprint.view(), finding_rows_.size());
  }
}

Judgement Session::check_on(Target& target, const Case& c) {
  // Hashed, so that the sample does not fall in step with a driver's own cycles.
  const bool thorough =
      Random(ledger_->runs).below(target.slow() ? 8 * thorough_one_in : thorough_one_in) == 0;
  Judgement judgement = first_look(target.draft(), c, thorough);
  const std::size_t known = reports_.size();
  if (is_finding(judgement.verdict))
    judgement = follow_up(target, c, std::move(judgement), thorough);
  if (reports_.size() > known && target.slow()) try_each_input_alone(target, c, judgement);
  count(c, judgement);
  return judgement;
}

void Session::record_death(const Case& c, const Judgement& judgement) {
  Lead lead;
  if (!count_if_known(fingerprint_of(judgement), lead)) {
    add_finding(make_report(target_.info(), c, judgement, {}, context()));
  }
  count(c, judgement);
}

std::vector<Report> Session::findings() const {
  std::vector<Report> findings;
  findings.reserve(reports_.size());
  for (const Report& report : reports_) {
    const Ledger::FindingRow& row = ledger_->finding_rows[finding_rows_.at(report.fingerprint())];
    findings.push_back(report.with_hits({{options_.campaign, row.hits}}));
  }
  return findings;
}

Judgement Session::first_look(Target& target, const Case& c, bool thorough) {
  JudgeOptions options{.thorough = thorough, .exact_seconds = campaign_exact_seconds};
  std::optional<Suspicion> settled;
  if (target.slow()) {
    options.worth_settling = [&](const Suspicion& suspicion) {
      if (!backoff_.worth_settling(c, suspicion)) return false;
      settled = suspicion;
      return true;
    };
  }
  try {
    Judgement judgement = judge(target, c, options);
    if (settled) backoff_.settled(c, *settled, judgement);
    malformed_in_a_row_ = 0;
    return judgement;
  } catch (const BadInput& error) {
    // One slip of the generator must not end a campaign; a target that refuses everything must.
    if (++malformed_in_a_row_ == most_malformed_in_a_row) throw;
    ++ledger_->malformed;
    ledger_->last_malformed = error.what();
    return inconclusive(error.what());
  }
}

Judgement Session::follow_up(Target& target, const Case& c, Judgement judgement, bool thorough) {
  const std::string first_fingerprint = fingerprint_of(judgement);
  Lead& lead = leads_[first_fingerprint];
  if (count_if_known(first_fingerprint, lead)) return judgement;
  if (lead.repeats >= patience) {
    Ledger::FindingRow& row = ledger_->finding_rows[lead.row];
    ++row.hits;
    judgement.verdict = row.verdict;
    return judgement;
  }
  const bool doubted = lead.failures >= patience;
  if (doubted) ++lead.failures;
  if (doubted && !std::has_single_bit(static_cast<unsigned>(lead.failures))) {
    return inconclusive("findings like this one did not recur in a fresh worker");
  }

  // A slow target is thorough only once the case is small.
  if (!thorough && !target.slow()) judgement = judge(target, c);
  if (!is_finding(judgement.verdict)) return judgement;
  // Only a lead that keeps its verdict may later stand for a finding without a thorough check.
  Lead unrelated;
  if (count_if_known(fingerprint_of(judgement), unrelated)) return judgement;
  Lead& same = fingerprint_of(judgement) == first_fingerprint ? lead : unrelated;

  Finding finding = shrink(target.draft(), {c, std::move(judgement)});
  if (count_if_known(fingerprint_of(finding.judgement), same)) return finding.judgement;
  if (target.slow()) {
    const bool suspected_error = is_error(finding.judgement.verdict);
    target.restart();
    finding.judgement = judge(target, finding.c);
    if (!is_finding(finding.judgement.verdict)) {
      ++lead.failures;
      // Earlier cases may have spoiled it.
      if (suspected_error) target.draft().restart();
      return finding.judgement;
    }
    if (count_if_known(fingerprint_of(finding.judgement), same)) return finding.judgement;
  }
  add_finding(make_report(target, finding.c, finding.judgement, context()));
  return finding.judgement;
}

// A NaN in both modes can hide one that only forward mode has, where a constant's zero tangent
// meets it. A slow target runs too few cases to leave that to chance.
void Session::try_each_input_alone(Target& target, const Case& c, const Judgement& found) {
  if (c.wrt.size() < 2 || found.verdict != Verdict::nonfinite_gradient || !found.modes.reverse)
    return;
  for (const std::string& name : c.wrt) {
    if (out_of_time && out_of_time()) return;
    Case alone = c;
    alone.wrt = {name};
    Judgement judgement = judge(target.draft(), alone, {.thorough = false});
    if (is_error(judgement.verdict)) follow_up(target, alone, std::move(judgement), false);
  }
}

Finding Session::shrink(Target& target, Finding finding) {
  const Verdict verdict = finding.judgement.verdict;
  int checks = is_error(verdict) ? 1500 : 40;
  if (target.slow()) checks = is_error(verdict) ? 100 : 6;
  // Each check that still hangs costs a time limit.
  if (verdict == Verdict::timeout) checks = 10;
  // A framework can take seconds to trace each smaller case.
  const auto deadline = std::chrono::steady_clock::now() + longest_slow_shrink;
  const auto stop = [&] {
    return (out_of_time && out_of_time()) ||
           (target.slow() && std::chrono::steady_clock::now() > deadline);
  };
  return minimise(target, std::move(finding),
                  {.max_checks = checks,
                   .thorough = !target.slow(),
                   .admits = [this](const Case& c) { return generator_.admits(c); },
                   .stop = stop});
}

bool Session::count_if_known(const std::string& fingerprint, Lead& lead) {
  const auto found = finding_rows_.find(fingerprint);
  if (found == finding_rows_.end()) return false;
  ++ledger_->finding_rows[found->second].hits;
  lead.repeats = lead.row == found->second ? std::min(lead.repeats + 1, patience) : 1;
  lead.row = found->second;
  return true;
}

void Session::add_finding(const Report& report) {
  Ledger::FindingRow& row = ledger_->finding_rows.at(ledger_->finding_count);
  row.fingerprint = report.fingerprint();
  row.verdict = report.verdict();
  row.hits = 1;
  row.first_run = ledger_->runs + 1;
  finding_rows_.emplace(report.fingerprint(), ledger_->finding_count++);
  reports_.push_back(report);
  if (options_.on_finding) options_.on_finding(report);
}

void Session::count(const Case& c, const Judgement& judgement) {
  const auto verdict = static_cast<int>(judgement.verdict);
  unsigned dtypes = 0;
  for (const Input& input : c.inputs) {
    if (is_float(input.tensor.dtype)) dtypes |= 1U << static_cast<unsigned>(input.tensor.dtype);
  }
  for (const std::string& op : c.ops()) {
    const auto [found, added] = op_rows_.try_emplace(op, ledger_->op_count);
    Ledger::OpRow& row = ledger_->op_rows.at(found->second);
    if (added) {
      row.name = op;
      ++ledger_->op_count;
    }
    ++row.verdicts[verdict];
    row.dtypes |= dtypes;
    // A check ends at the first order that is not `ok`.
    const int reached = judgement.verdict == Verdict::ok ? c.order : judgement.order;
    row.orders |= (2U << static_cast<unsigned>(reached)) - 2;
  }
  if (!is_decided(judgement.verdict)) details_[verdict] = judgement.detail;
  ++ledger_->verdicts[verdict];
  ++ledger_->runs;
}

std::string Session::fingerprint_of(const Judgement& judgement) const {
  return fingerprint(target_name_, judgement, options_.function);
}

ReportContext Session::context() const {
  return {.hits = {{options_.campaign, 1}}, .function = options_.function};
}

}  // namespace jacfuzz
