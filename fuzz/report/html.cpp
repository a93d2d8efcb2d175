#include "report/html.h"

#include <chrono>
#include <nlohmann/json.hpp>

#include "case/json_text.h"
#include "report/case_text.h"
#include "report/groups.h"
#include "report/harm.h"
#include "report/terminal.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

constexpr std::string_view page =
#include "triage_page.inc"
    ;

std::vector<std::string> trigger_words(const Report& finding) {
  if (finding.fingerprint().starts_with("v1-")) return {"not recorded"};
  return finding.triggers().empty() ? std::vector<std::string>{"none"} : finding.triggers().names();
}

Json finding_data(const Report& finding, const Baseline& baseline) {
  constexpr int max_elements = 200;
  const Baseline::Entry* known = baseline.find(finding);
  Report saved = finding;
  saved.path.clear();
  return {{"title", title(finding)},
          {"op", printable(finding.blamed())},
          {"verdict", name(finding.verdict())},
          {"severity", finding.severity()},
          {"modes", finding.modes().names()},
          {"order", finding.order()},
          {"status", known != nullptr ? "known" : "new"},
          {"reason", known != nullptr ? known->reason : ""},
          {"fingerprint", finding.fingerprint()},
          {"hits", finding.total_hits()},
          {"target", describe(finding.target())},
          {"summary", finding.summary()},
          {"case", join(case_lines(finding.subject(), max_elements), "\n")},
          {"results", finding.subject().result_names()},
          {"framework", printable(finding.target().name)},
          {"harm", name(harm_of(finding))},
          {"triggers", trigger_words(finding)},
          {"needs", finding.triggers().empty() ? "" : finding.triggers().in_words()},
          {"entry", baseline_entry(finding)},
          {"replaySaved", replay_command(saved)},
          {"replay", replay_command(finding)},
          {"file", file_name(finding)},
          // As text, which the page parses only when it is shown, and saves bit for bit.
          {"report", format_json(finding.json())}};
}

Json notices(const LoadedReports& reports, const Baseline& baseline) {
  Json notices = Json::array();
  const auto add = [&notices](const std::string& title, const std::vector<std::string>& lines) {
    if (lines.empty()) return;
    notices.push_back({{"title", title + ": " + std::to_string(lines.size())}, {"lines", lines}});
  };
  add("Files that could not be read", reports.problems);
  std::vector<std::string> not_met;
  for (const auto& entry : baseline.not_met(reports.findings)) not_met.push_back(describe(entry));
  add("In the baseline, but no longer seen", not_met);
  return notices;
}

}  // namespace

std::string triage_html(const LoadedReports& reports, const Baseline& baseline) {
  Json data{{"totals", totals(reports.findings, baseline)},
            {"notices", notices(reports, baseline)},
            {"findings", Json::array()}};
  // It tells this page from an earlier one at the same address.
  data["pageId"] = std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
  data["baseline"] = {
      {"name", baseline.file.empty() ? "baseline.json" : baseline.file.filename().string()},
      {"text", baseline_text(baseline.file)}};
  const std::vector<std::string> groups = group_ids(group_findings(reports.findings));
  for (std::size_t k = 0; k < groups.size(); ++k)
    data["findings"].emplace_back(finding_data(reports.findings[k], baseline))["group"] = groups[k];

  constexpr std::string_view marker = "{{data}}";
  const std::size_t at = page.find(marker);
  std::string html(page.substr(0, at));
  // With no "<" in it, no text can end the script element that holds it.
  for (const char c : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (c == '<') {
      html += "\\u003c";
    } else {
      html += c;
    }
  }
  return html.append(page.substr(at + marker.size()));
}

}  // namespace jacfuzz
