#include "report/terminal.h"

#include <cmath>
#include <utility>

#include "report/case_text.h"
#include "report/summary.h"
#include "support/table.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

constexpr int max_elements_shown = 32;

std::string labelled(const std::string& label, const std::string& text) {
  constexpr std::size_t width = 8;
  return "  " + label + std::string(width - label.size(), ' ') + printable(text) + "\n";
}

std::string worst_line(const Mismatch& mismatch, const Mismatch::Entry& worst) {
  std::string line = entry_name(worst) +
                     (worst.of_a_value ? " is "
                                       : ": " + std::string(name(worst.mode)) +
                                             (worst.in_f64 ? " in f64" : "") + " gives ") +
                     number_text(worst.got);
  if (!std::isnan(worst.expected)) line += ", expected " + number_text(worst.expected);
  return line + " (off in " + std::to_string(mismatch.count) + " of " +
         std::to_string(mismatch.total) + ")";
}

std::string or_dash(const std::string& text) { return text.empty() ? "-" : printable(text); }

}  // namespace

std::string counted(std::int64_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string title(const Report& report) {
  std::string text(name(report.verdict()));
  if (!report.blamed().empty()) text += " in " + report.blamed();
  Row notes;
  if (report.modes().any()) notes.push_back(join(report.modes().names(), ", "));
  if (report.order() > 1) notes.push_back("order " + std::to_string(report.order()));
  return printable(notes.empty() ? text : text + " (" + join(notes, "; ") + ")");
}

std::string describe(const TargetInfo& target) {
  std::string text = target.name;
  if (!target.version.empty()) text += " " + target.version;
  if (!target.fault.empty()) text += ", fault " + target.fault;
  return printable(text);
}

std::string describe(const Baseline::Entry& entry) {
  const std::string finding = entry.finding.empty() ? "" : "  " + entry.finding;
  return printable(entry.fingerprint + finding + "  (" + entry.reason + ")");
}

std::string describe(const Report& report, const Baseline& baseline) {
  const Baseline::Entry* known = baseline.find(report);
  std::string text = title(report);
  if (is_finding(report.verdict())) {
    text = std::string(report.severity()) + ": " + text + "  " + printable(report.fingerprint());
    if (!baseline.entries.empty()) text = (known != nullptr ? "known " : "new ") + text;
  }
  text += "\n  " + printable(report.summary()) + "\n";
  if (known != nullptr) text += labelled("reason", known->reason);
  std::string label = "case";
  for (const std::string& line : case_lines(report.subject(), max_elements_shown)) {
    text += labelled(std::exchange(label, ""), line);
  }
  if (const Mismatch& mismatch = report.mismatch(); mismatch.worst) {
    text += labelled("worst", worst_line(mismatch, *mismatch.worst));
  }
  if (!report.triggers().empty())
    text += labelled("trigger", join(report.triggers().names(), ", "));
  if (const std::string command = replay_command(report); !command.empty()) {
    text += labelled("replay", command);
  }
  return text;
}

std::string totals(std::span<const Report> findings, const Baseline& baseline) {
  if (findings.empty()) return "No findings";
  Row parts;
  for (const std::string kind : {"error", "warning"}) {
    int all = 0;
    int unknown = 0;
    for (const Report& finding : findings) {
      if (finding.severity() != kind) continue;
      ++all;
      if (baseline.find(finding) == nullptr) ++unknown;
    }
    parts.push_back(counted(all, kind));
    if (all > 0) parts.back() += " (" + std::to_string(unknown) + " new)";
  }
  return join(parts, ", ");
}

std::string findings_table(std::span<const Report> findings, const Baseline& baseline) {
  if (findings.empty()) return {};
  std::vector<Row> rows{
      {"STATUS", "SEVERITY", "OP", "MODES", "ORDER", "VERDICT", "HITS", "REPORT"}};
  for (const Report& finding : findings) {
    rows.push_back({baseline.find(finding) != nullptr ? "known" : "new",
                    std::string(finding.severity()), or_dash(finding.blamed()),
                    or_dash(join(finding.modes().names(), ",")), std::to_string(finding.order()),
                    std::string(name(finding.verdict())), std::to_string(finding.total_hits()),
                    or_dash(finding.path.string())});
  }
  return format_table(rows, "llllrlrl") + "\n";
}

std::string describe_not_met(const Baseline& baseline, std::span<const Report> reports) {
  std::string text;
  for (const Baseline::Entry& entry : baseline.not_met(reports)) {
    text += "  " + describe(entry) + "\n";
  }
  return text.empty() ? text : "In the baseline, but no longer seen:\n" + text;
}

}  // namespace jacfuzz
