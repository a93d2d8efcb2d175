// The job summary, in GitHub's Markdown.
#include <algorithm>
#include <cctype>
#include <cmath>

#include "report/ci.h"
#include "report/groups.h"
#include "report/harm.h"
#include "report/summary.h"
#include "report/terminal.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

// GitHub drops a summary above 1 MiB.
constexpr std::size_t max_rows = 200;
constexpr std::size_t max_in_full = 20;

std::string escaped(const std::string& raw) {
  const std::string text = printable(raw);
  const auto in_word = [&text](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '<' || c == '&') {
      result += c == '<' ? "&lt;" : "&amp;";
      continue;
    }
    // An underscore within a word is no emphasis, and op names are full of them.
    const bool emphasis = c == '_' && !(in_word(i - 1) && in_word(i + 1));
    if (emphasis || std::string_view("\\`*[]>|~#$").find(c) != std::string_view::npos) {
      result += '\\';
    }
    result += c;
  }
  return result;
}

std::string row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = escaped(cell);
  return "| " + join(cells, " | ") + " |\n";
}

std::string header(const std::vector<std::string>& names) {
  return row(names) + row(std::vector<std::string>(names.size(), "---"));
}

std::string fenced(const std::string& lines) {
  std::string fence = "```";
  while (lines.find(fence) != std::string::npos) fence += '`';
  return fence + "text\n" + lines + fence + "\n\n";
}

std::vector<std::size_t> failing_first(std::span<const Report> findings, const Policy& policy) {
  std::vector<std::size_t> ordered;
  for (const bool failing : {true, false}) {
    for (std::size_t k = 0; k < findings.size(); ++k) {
      if (policy.fails(findings[k]) == failing) ordered.push_back(k);
    }
  }
  return ordered;
}

std::string findings_section(std::span<const Report> findings, const Policy& policy) {
  if (findings.empty()) return {};
  std::string table =
      header({"Status", "Severity", "Finding", "Hits", "Fingerprint", "Harm", "Group"});
  const std::vector<std::string> groups = group_ids(group_findings(findings));
  const std::vector<std::size_t> order = failing_first(findings, policy);
  std::string in_full;
  for (std::size_t i = 0; i < std::min(findings.size(), max_rows); ++i) {
    const Report& finding = findings[order[i]];
    const Baseline::Entry* known = policy.baseline.find(finding);
    table +=
        row({known != nullptr ? "known: " + known->reason : "new", std::string(finding.severity()),
             title(finding), std::to_string(finding.total_hits()), finding.fingerprint(),
             std::string(name(harm_of(finding))), groups[order[i]]});
    if (i < max_in_full && policy.fails(finding)) in_full += fenced(describe(finding));
  }
  if (findings.size() > max_rows) {
    table += "\n" + std::to_string(findings.size() - max_rows) + " more are in the reports.\n";
  }
  return table + "\n" + in_full;
}

std::string not_met_section(const Baseline& baseline, std::span<const Report> findings) {
  const std::string text = describe_not_met(baseline, findings);
  return text.empty() ? text : fenced(text);
}

std::string reach_section(const std::vector<OpReach>& ops) {
  if (ops.empty()) return {};
  std::vector<std::string> undecided;
  std::string table = header({"Op", "Runs", "Dtypes", "Orders", "Verdicts"});
  for (const OpReach& op : ops) {
    if (decided_cases(op.verdicts) == 0) undecided.push_back(op.op);
    std::vector<std::string> dtypes(op.dtypes.size());
    std::ranges::transform(op.dtypes, dtypes.begin(), [](DType t) { return std::string(name(t)); });
    std::vector<std::string> orders(op.orders.size());
    std::ranges::transform(op.orders, orders.begin(), [](int k) { return std::to_string(k); });
    table += row({op.op, std::to_string(all_cases(op.verdicts)), join(dtypes, " "),
                  join(orders, " "), describe(op.verdicts)});
  }
  const std::string never =
      undecided.empty() ? "" : "**Never decided:** " + escaped(join(undecided, ", ")) + "\n\n";
  return never + "<details><summary>What was reached of " + counted(std::ssize(ops), "op") +
         "</summary>\n\n" + table + "\n</details>\n\n";
}

}  // namespace

std::string campaign_markdown(const CampaignOutcome& outcome, const Policy& policy) {
  const bool passed = policy.exit_code(outcome.findings, !outcome.problems.empty()) == 0;
  std::string text = "## jacfuzz on " + escaped(describe(outcome.target));
  if (!outcome.shard.empty()) text += ", shard " + escaped(outcome.shard);
  text += passed ? ": passed\n\n" : ": failed\n\n";
  for (const std::string& problem : outcome.problems) {
    text += "**Problem:** " + escaped(problem) + "\n\n";
  }
  text += "**" + totals(outcome.findings, policy.baseline) + ".** " +
          counted(all_cases(outcome.verdicts), "run") + " in " +
          number_text(std::round(outcome.seconds * 10) / 10) + " s with seed " +
          std::to_string(outcome.seed) + ": " + describe(outcome.verdicts) + ".\n\n";
  return text + findings_section(outcome.findings, policy) +
         not_met_section(policy.baseline, outcome.findings) + reach_section(outcome.ops);
}

}  // namespace jacfuzz
