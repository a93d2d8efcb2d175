// SARIF 2.1.0, as GitHub's code scanning reads it.
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>

#include "case/json_text.h"
#include "report/ci.h"
#include "report/terminal.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

struct Rule {
  const char* name;
  const char* meaning;
};

// Indexed by Verdict.
constexpr std::array<Rule, 8> rules{{
    {"Wrong gradient",
     "The derivative exists, and a mode's answer is off by more than rounding explains."},
    {"Non-finite gradient",
     "The derivative exists and fits the dtype, and a mode gives NaN or infinity."},
    {"Wrong value", "The function's value changes under a transform."},
    {"Exception in a derivative", "The function runs, and a mode that it offers raises."},
    {"Wrong at a kink", "There is no derivative, and a mode's answer is no possible slope."},
    {"Crash", "The target died while it ran a case."},
    {"Timeout", "The target hung while it ran a case."},
    {"Loss of precision", "A mode's answer is off by no more than rounding can explain."},
}};
static_assert(!is_finding(static_cast<Verdict>(rules.size())), "each finding needs a rule");

Json message(const std::string& text) { return {{"text", text}}; }

Json rules_json() {
  Json list = Json::array();
  for (const Rule& rule : rules) {
    const auto verdict = static_cast<Verdict>(list.size());
    list.push_back({{"id", name(verdict)},
                    {"shortDescription", message(rule.name)},
                    {"fullDescription", message(rule.meaning)},
                    {"help", message(std::string(rule.meaning) +
                                     " Run the alert's replay command to see it again, and accept "
                                     "a deliberate mismatch with a baseline.")},
                    {"defaultConfiguration", {{"level", severity(verdict)}}}});
  }
  return list;
}

// A path as a URI, relative to the repository if it lies within it.
std::string repository_uri(const fs::path& file) {
  fs::path path = file.lexically_normal();
  if (path.is_absolute()) {
    const char* workspace = std::getenv("GITHUB_WORKSPACE");
    const fs::path inside =
        path.lexically_relative(workspace != nullptr ? fs::path(workspace) : fs::current_path());
    if (!inside.empty() && *inside.begin() != "..") path = inside;
  }
  std::string uri = path.is_absolute() ? "file://" : "";
  for (const unsigned char c : path.generic_string()) {
    const bool plain = c < 128 && (std::isalnum(c) != 0 || std::strchr("/-._~", c) != nullptr);
    uri += plain ? std::string(1, static_cast<char>(c)) : "%" + to_hex(c).substr(14);
  }
  // A compiler that ran in the build folder names its sources from there.
  while (uri.starts_with("../")) uri.erase(0, 3);
  return uri;
}

// The blamed op's definition, or else that of the case's last op, or else the report itself.
Json location(const Report& finding, const Catalogue& catalogue) {
  const Op* op = catalogue.find(finding.blamed());
  if (op == nullptr) op = catalogue.find(finding.subject().program.back().op);
  fs::path file = finding.path.empty() ? fs::path(file_name(finding)) : finding.path;
  unsigned line = 1;
  if (op != nullptr && op->where.line() > 0) {
    file = op->where.file_name();
    line = op->where.line();
  }
  if (const Json source = finding.json().value("source", Json()); source.is_object()) {
    file = source.value("file", file.string());
    line = source.value("line", line);
  }
  const Json region{{"startLine", line}, {"startColumn", 1}, {"endLine", line}, {"endColumn", 2}};
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", repository_uri(file)}}}, {"region", region}}}};
}

// In a message, "[text](target)" would be a link, and "{0}" a placeholder.
std::string literal(const std::string& text) {
  std::string result;
  for (const char c : printable(text)) {
    if (c == '(' && result.ends_with(']')) result += ' ';
    if (c == '{' || c == '}') result += c;
    result += c;
  }
  return result;
}

Json result(const Report& finding, const Policy& policy, const Catalogue& catalogue) {
  const Baseline::Entry* known = policy.baseline.find(finding);
  std::string text = finding.summary() + " Target: " + describe(finding.target()) + ".";
  if (const std::string command = replay_command(finding); !command.empty()) {
    text += " Replay: " + command;
  }
  // GitHub ignores suppressions, so a known finding is also lowered to a note.
  Json result{{"ruleId", name(finding.verdict())},
              {"ruleIndex", static_cast<int>(finding.verdict())},
              {"level", known != nullptr ? "note" : finding.severity()},
              {"message", message(literal(text))},
              {"locations", Json::array({location(finding, catalogue)})},
              {"partialFingerprints", {{"primaryLocationLineHash", finding.fingerprint()}}},
              {"suppressions", Json::array()}};
  if (known != nullptr) {
    result["suppressions"].push_back({{"kind", "external"}, {"justification", known->reason}});
  }
  return result;
}

Json invocation(const CampaignOutcome& outcome) {
  Json notifications = Json::array();
  for (const std::string& problem : outcome.problems) {
    notifications.push_back({{"level", "error"}, {"message", message(literal(problem))}});
  }
  return {{"executionSuccessful", outcome.problems.empty()},
          {"toolExecutionNotifications", notifications}};
}

}  // namespace

std::string campaign_sarif(const CampaignOutcome& outcome, const Policy& policy,
                           const Catalogue& catalogue) {
  Json results = Json::array();
  for (const Report& finding : outcome.findings) {
    results.push_back(result(finding, policy, catalogue));
  }
  // An upload replaces the alerts of its category, so each target and shard has its own.
  std::string category = "jacfuzz/" + outcome.target.name + "/";
  if (!outcome.shard.empty()) category += "shard/" + outcome.shard + "/";
  const Json driver{{"name", "jacfuzz"}, {"version", JACFUZZ_VERSION}, {"rules", rules_json()}};
  const Json run{{"tool", {{"driver", driver}}},
                 {"automationDetails", {{"id", category}}},
                 {"invocations", Json::array({invocation(outcome)})},
                 {"results", results}};
  return format_json({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                      {"version", "2.1.0"},
                      {"runs", Json::array({run})}});
}

}  // namespace jacfuzz
