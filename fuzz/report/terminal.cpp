#include "report/terminal.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "report/case_text.h"
#include "report/groups.h"
#include "report/harm.h"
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
  if (!report.triggers().empty()) text += labelled("needs", report.triggers().in_words());
  if (const std::string command = replay_command(report); !command.empty()) {
    text += labelled("replay", command);
  } else if (!report.path.empty() && report.json().contains("function")) {
    text +=
        labelled("replay", "call jacfuzz's replay with your function and " + report.path.string());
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
  const std::size_t groups = group_findings(findings).size();
  return join(parts, ", ") + (groups < findings.size()
                                  ? ", in " + counted(static_cast<std::int64_t>(groups), "group")
                                  : "");
}

std::string describe_failing(std::span<const Report> findings, const Policy& policy, int most) {
  std::string text;
  for (const Group& group : group_findings(findings)) {
    const auto first = std::ranges::find_if(
        group.members, [&](std::size_t k) { return policy.fails(findings[k]); });
    if (first != group.members.end() && most-- > 0)
      text += describe(findings[*first], policy.baseline) + "\n";
  }
  return text;
}

std::string findings_table(std::span<const Report> findings, const Baseline& baseline,
                           const TableOptions& options) {
  if (findings.empty()) return {};
  const std::vector<Group> groups = group_findings(findings);
  const bool folded = findings.size() > options.most_unfolded;
  const auto is_new = [&](std::size_t k) { return baseline.find(findings[k]) == nullptr; };
  std::vector<Row> rows{
      {"STATUS", "SEVERITY", "OP", "MODES", "ORDER", "VERDICT", "HARM", "HITS", "GROUP", "REPORT"}};
  const auto add = [&](std::size_t k, const std::string& group) {
    const Report& finding = findings[k];
    rows.push_back({is_new(k) ? "new" : "known", std::string(finding.severity()),
                    or_dash(finding.blamed()), or_dash(join(finding.modes().names(), ",")),
                    std::to_string(finding.order()), std::string(name(finding.verdict())),
                    std::string(name(harm_of(finding))),
                    finding.total_hits() > 0 ? std::to_string(finding.total_hits()) : "-", group,
                    or_dash(finding.path.string())});
  };
  // A table that is cut short keeps the groups that have something new.
  const auto has_news = [&](const Group& group) {
    return std::ranges::any_of(group.members, is_new);
  };
  const bool only_news = folded && groups.size() > options.most_groups;
  std::size_t listed = 0;
  for (const Group& group : groups) {
    if (only_news && (listed == options.most_groups || !has_news(group))) continue;
    ++listed;
    if (folded) {
      const std::size_t others = group.members.size() - 1;
      add(has_news(group) ? *std::ranges::find_if(group.members, is_new) : group.members[0],
          group.id + (others > 0 ? " +" + std::to_string(others) : ""));
    } else {
      for (const std::size_t k : group.members) add(k, group.id);
    }
  }
  for (Row& row : rows) row.erase(row.begin(), row.begin() + (options.with_status ? 0 : 1));
  std::string text =
      format_table(rows, std::string_view("llllrllrll").substr(options.with_status ? 0 : 1));
  if (listed < groups.size())
    text += counted(static_cast<std::int64_t>(groups.size() - listed), "more group") +
            "; `jacfuzz triage` lists them.\n";
  return text + "\n";
}

std::string describe_not_met(const Baseline& baseline, std::span<const Report> reports,
                             std::size_t most_listed) {
  const std::vector<Baseline::Entry> entries = baseline.not_met(reports);
  if (entries.size() > most_listed)
    return "In the baseline, but not seen in this run: " + counted(std::ssize(entries), "finding") +
           ".\n";
  std::string text;
  for (const Baseline::Entry& entry : entries) text += "  " + describe(entry) + "\n";
  return text.empty() ? text : "In the baseline, but no longer seen:\n" + text;
}

}  // namespace jacfuzz
