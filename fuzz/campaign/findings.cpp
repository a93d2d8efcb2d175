#include "campaign/findings.h"

#include "report/folder.h"

namespace jacfuzz {

bool CampaignFindings::add(const Report& report) {
  const auto [found, added] = entries_.try_emplace(report.fingerprint(), Entry{report});
  if (!added) found->second.report = merge_reports(found->second.report, report);
  found->second.saved = false;
  return added;
}

void CampaignFindings::count(std::span<const Ledger* const> ledgers) {
  std::map<std::string_view, std::int64_t> hits;
  for (const Ledger* ledger : ledgers) {
    for (const Ledger::FindingRow& row : ledger->findings()) {
      const auto found = entries_.find(std::string(row.fingerprint.view()));
      if (found == entries_.end()) continue;
      Entry& entry = found->second;
      if (entry.first_run == 0 || row.first_run < entry.first_run) entry.first_run = row.first_run;
      const std::int64_t total = hits[found->first] += row.hits;
      if (total > entry.hits) {
        entry.hits = total;
        entry.saved = false;
      }
    }
  }
}

std::vector<std::string> CampaignFindings::save() {
  std::vector<std::string> warnings;
  for (auto& [fingerprint, entry] : entries_) {
    if (entry.saved) continue;
    const SavedReport saved = save_report(folder_, counted(entry));
    if (entry.path.empty())
      warnings.insert(warnings.end(), saved.problems.begin(), saved.problems.end());
    entry.path = saved.report.path;
    entry.saved = true;
  }
  return warnings;
}

std::vector<Report> CampaignFindings::reports() const {
  std::vector<Report> reports;
  reports.reserve(entries_.size());
  for (const auto& [fingerprint, entry] : entries_) reports.push_back(counted(entry));
  sort_findings(reports);
  return reports;
}

std::map<std::string, std::int64_t> CampaignFindings::first_runs() const {
  std::map<std::string, std::int64_t> runs;
  for (const auto& [fingerprint, entry] : entries_) runs[fingerprint] = entry.first_run;
  return runs;
}

Report CampaignFindings::counted(const Entry& entry) const {
  Report report = entry.report.with_hits({{campaign_, entry.hits}});
  report.path = entry.path;
  return report;
}

}  // namespace jacfuzz
