#include "report/triage.h"

#include <nlohmann/json.hpp>
#include <ostream>

#include "case/json_text.h"
#include "report/folder.h"
#include "report/html.h"
#include "report/terminal.h"
#include "support/files.h"

namespace jacfuzz {
namespace {

std::string findings_json(std::span<const Report> findings, const Baseline& baseline) {
  Json list = Json::array();
  for (const Report& finding : findings) {
    Json& report = list.emplace_back(finding.json());
    if (const auto* known = baseline.find(finding)) {
      report["accepted"] = known->reason;
    }
  }
  return format_json(list);
}

// The findings that fail come first, in full, so that the table stays on the screen.
std::string findings_text(std::span<const Report> findings, const Policy& policy) {
  constexpr int max_in_full = 10;
  std::string text;
  int in_full = 0;
  for (const Report& finding : findings) {
    if (findings.size() > 1 && !policy.fails(finding)) continue;
    if (++in_full > max_in_full) break;
    text += describe(finding, policy.baseline) + "\n";
  }
  return text + findings_table(findings, policy.baseline) + totals(findings, policy.baseline) +
         ".\n";
}

}  // namespace

int triage(const TriageOptions& options, std::ostream& out, std::ostream& err) {
  const LoadedReports loaded = load_reports(options.paths);
  Policy policy = options.policy;
  out << (options.json ? findings_json(loaded.findings, policy.baseline)
                       : findings_text(loaded.findings, policy));
  out.flush();
  for (const std::string& problem : loaded.problems) {
    err << "jacfuzz: " << printable(problem) << "\n";
  }

  std::ostream& notes = options.json ? err : out;
  if (!options.html.empty()) {
    write_atomically(options.html, triage_html(loaded, policy.baseline));
    notes << "Wrote " << printable(options.html.string()) << ".\n";
  }
  if (!options.write_baseline.empty()) {
    policy.baseline = write_baseline(options.write_baseline, loaded.findings, policy.baseline);
    notes << "Wrote " << printable(options.write_baseline.string()) << ", which accepts "
          << counted(std::ssize(policy.baseline.entries), "finding") << ". Give each its reason.\n";
  }
  notes << describe_not_met(policy.baseline, loaded.findings);
  return policy.exit_code(loaded.findings, !loaded.problems.empty());
}

}  // namespace jacfuzz
