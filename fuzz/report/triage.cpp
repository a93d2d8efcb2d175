#include "report/triage.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>

#include "case/json_text.h"
#include "report/folder.h"
#include "report/groups.h"
#include "report/html.h"
#include "report/terminal.h"
#include "support/files.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

std::string findings_json(std::span<const Report> findings, const Baseline& baseline) {
  Json list = Json::array();
  const std::vector<std::string> groups = group_ids(group_findings(findings));
  for (const Report& finding : findings) {
    Json& report = list.emplace_back(finding.json());
    report["harm"] = name(harm_of(finding));
    report["group"] = groups[list.size() - 1];
    if (const auto* known = baseline.find(finding)) {
      report["accepted"] = known->reason;
    }
  }
  return format_json(list);
}

// The findings that fail come first, in full, so that the table stays on the screen.
std::string findings_text(std::span<const Report> findings, const Policy& policy, bool all) {
  constexpr int most_in_full = 10;
  const std::string in_full = findings.size() == 1
                                  ? describe(findings[0], policy.baseline) + "\n"
                                  : describe_failing(findings, policy, most_in_full);
  return in_full +
         findings_table(findings, policy.baseline, all ? TableOptions{SIZE_MAX} : TableOptions{}) +
         totals(findings, policy.baseline) + ".\n";
}

std::vector<Report> named(std::span<const Report> findings, const std::vector<std::string>& names) {
  const std::vector<std::string> groups = group_ids(group_findings(findings));
  std::vector<Report> chosen;
  for (const std::string& name : names) {
    const std::size_t before = chosen.size();
    for (std::size_t k = 0; k < findings.size(); ++k) {
      if (name == groups[k] || name == findings[k].fingerprint()) chosen.push_back(findings[k]);
    }
    if (chosen.size() == before)
      throw BadInput("--accept: no finding or group here is " + in_quotes(name));
  }
  // One may be named twice, and as part of its group.
  sort_findings(chosen);
  const auto repeats = std::ranges::unique(chosen, {}, &Report::fingerprint);
  chosen.erase(repeats.begin(), repeats.end());
  return chosen;
}

Baseline accept(const TriageOptions& options, std::span<const Report> findings,
                std::ostream& notes) {
  const auto& file =
      options.write_baseline.empty() ? options.policy.baseline.file : options.write_baseline;
  require(!file.empty(),
          "--accept: name a new file with --write-baseline, or one that exists with --baseline");
  require(options.reason.find_first_not_of(" \t\r\n") != std::string::npos,
          "--accept: say why with --reason");
  const std::vector<Report> chosen = named(findings, options.accept);
  Baseline written = write_baseline(file, chosen, options.policy.baseline, options.reason);
  notes << "Accepted " << counted(std::ssize(chosen), "finding") << " in "
        << printable(file.string()) << ".\n";
  return written;
}

}  // namespace

int triage(const TriageOptions& options, std::ostream& out, std::ostream& err) {
  const LoadedReports loaded = load_reports(options.paths);
  Policy policy = options.policy;
  std::ostream& notes = options.json ? err : out;
  require(options.reason.empty() || !options.accept.empty(), "--reason goes with --accept");
  if (!options.accept.empty()) policy.baseline = accept(options, loaded.findings, notes);
  if (options.json) {
    out << findings_json(loaded.findings, policy.baseline);
  } else if (!loaded.findings.empty() || loaded.problems.empty()) {
    out << findings_text(loaded.findings, policy, options.all);
  }
  out.flush();
  for (const std::string& problem : loaded.problems) {
    err << "jacfuzz: " << printable(problem) << "\n";
  }

  if (!options.html.empty()) {
    write_atomically(options.html, triage_html(loaded, policy.baseline));
    notes << "Wrote " << printable(options.html.string()) << ".\n";
  }
  if (!options.write_baseline.empty() && options.accept.empty()) {
    policy.baseline = write_baseline(options.write_baseline, loaded.findings, policy.baseline);
    notes << "Wrote " << printable(options.write_baseline.string()) << ", which accepts "
          << counted(std::ssize(policy.baseline.entries), "finding") << ". Give each its reason.\n";
  }
  notes << describe_not_met(policy.baseline, loaded.findings);
  return policy.exit_code(loaded.findings, !loaded.problems.empty());
}

}  // namespace jacfuzz
