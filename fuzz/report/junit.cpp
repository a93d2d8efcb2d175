// JUnit XML, in the subset that GitLab, Jenkins and GitHub's actions all read.
#include <map>

#include "report/ci.h"
#include "report/terminal.h"

namespace jacfuzz {
namespace {

enum class Outcome : std::uint8_t { passed, failure, error, skipped };

struct Test {
  std::string name;
  Outcome outcome = Outcome::passed;
  std::string message;
  std::string body;  // Lines that are already printable.
  double seconds = 0;
};

struct Suite {
  std::string name;
  std::vector<Test> tests;
};

std::string escaped(std::string_view text) {
  std::string xml;
  for (const char c : text) {
    const std::size_t special = std::string_view("&<>\"").find(c);
    constexpr std::array<std::string_view, 4> entities{"&amp;", "&lt;", "&gt;", "&quot;"};
    xml += special == std::string_view::npos ? std::string_view(&c, 1) : entities[special];
  }
  return xml;
}

std::string attribute(const std::string& name, const std::string& value) {
  return " " + name + "=\"" + escaped(printable(value)) + "\"";
}

// The usual schema, junit-10.xsd of Jenkins, allows three decimals and no exponent.
std::string time_attribute(double seconds) {
  const std::string six_decimals = std::to_string(seconds);
  return attribute("time", six_decimals.substr(0, six_decimals.size() - 3));
}

// That schema has no count of skipped tests for the whole document.
std::string counts(std::span<const Suite> suites, bool with_skipped) {
  std::array<int, 4> by_outcome{};
  std::size_t tests = 0;
  for (const Suite& suite : suites) {
    tests += suite.tests.size();
    for (const Test& test : suite.tests) ++by_outcome[static_cast<int>(test.outcome)];
  }
  const auto count = [&by_outcome](Outcome outcome) {
    return std::to_string(by_outcome[static_cast<int>(outcome)]);
  };
  return attribute("tests", std::to_string(tests)) +
         attribute("failures", count(Outcome::failure)) +
         attribute("errors", count(Outcome::error)) +
         (with_skipped ? attribute("skipped", count(Outcome::skipped)) : "");
}

std::string test_xml(const std::string& suite, const std::string& name, const Test& test) {
  constexpr std::array tags{"system-out", "failure", "error", "skipped"};
  const std::string tag = tags[static_cast<int>(test.outcome)];
  const std::string message =
      test.outcome == Outcome::passed ? "" : attribute("message", test.message);
  return "    <testcase" + attribute("classname", suite) + attribute("name", name) +
         time_attribute(test.seconds) + ">\n      <" + tag + message + ">" + escaped(test.body) +
         "</" + tag + ">\n    </testcase>\n";
}

std::string suite_xml(const Suite& suite) {
  double seconds = 0;
  std::string tests;
  // Readers drop a test whose name they have seen.
  std::map<std::string, int> uses;
  for (const Test& test : suite.tests) {
    const int use = ++uses[test.name];
    const std::string suffix = use > 1 ? " (" + std::to_string(use) + ")" : "";
    tests += test_xml(suite.name, test.name + suffix, test);
    seconds += test.seconds;
  }
  return "  <testsuite" + attribute("name", suite.name) + counts({&suite, 1}, true) +
         time_attribute(seconds) + ">\n" + tests + "  </testsuite>\n";
}

std::string document(std::span<const Suite> suites, double seconds) {
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"jacfuzz\"" +
                    counts(suites, false);
  xml += time_attribute(seconds) + ">\n";
  for (const Suite& suite : suites) {
    if (!suite.tests.empty()) xml += suite_xml(suite);
  }
  return xml + "</testsuites>\n";
}

Test report_test(std::string name, const Report& report, const Policy& policy) {
  Test test{std::move(name), Outcome::passed, report.summary()};
  test.body = is_finding(report.verdict()) ? describe(report, policy.baseline) : title(report);
  if (policy.fails(report)) {
    test.outcome = Outcome::failure;
  } else if (const auto* known = policy.baseline.find(report)) {
    test.outcome = Outcome::skipped;
    test.message = "Known: " + known->reason;
  } else if (!is_decided(report.verdict())) {
    test.outcome = Outcome::skipped;
  }
  return test;
}

Test op_test(const OpReach& op, std::span<const Report> findings, const Policy& policy) {
  Test test{op.op};
  test.body = describe(op.verdicts) + "\n";
  if (decided_cases(op.verdicts) == 0) {
    test.outcome = Outcome::skipped;
    test.message = "No case of this op was decided.";
  }
  for (const Report& finding : findings) {
    if (finding.blamed() != op.op || !policy.fails(finding)) continue;
    if (test.outcome != Outcome::failure) test.message = finding.summary();
    test.outcome = Outcome::failure;
    test.body += describe(finding, policy.baseline);
  }
  return test;
}

Test problem_test(std::string name, const std::string& problem) {
  return {std::move(name), Outcome::error, problem, printable(problem)};
}

}  // namespace

std::string campaign_junit(const CampaignOutcome& outcome, const Policy& policy) {
  const std::string prefix = "jacfuzz." + outcome.target.name;
  Suite ops{prefix + ".ops"};
  for (const OpReach& op : outcome.ops) ops.tests.push_back(op_test(op, outcome.findings, policy));
  Suite findings{prefix + ".findings"};
  for (const Report& finding : outcome.findings) {
    // The file's name holds only what the fingerprint does, so it stays the same from run to run.
    const std::string name = std::filesystem::path(file_name(finding)).stem().string();
    findings.tests.push_back(report_test(name, finding, policy));
  }
  Suite problems{prefix};
  for (const std::string& problem : outcome.problems) {
    problems.tests.push_back(problem_test("campaign", problem));
  }
  return document(std::array{problems, findings, ops}, outcome.seconds);
}

std::string replay_junit(std::span<const ReplayedCase> cases, const Policy& policy) {
  Suite suite{"jacfuzz.replay"};
  double seconds = 0;
  for (const ReplayedCase& replayed : cases) {
    Test test = replayed.report ? report_test(replayed.path, *replayed.report, policy)
                                : problem_test(replayed.path, replayed.problem);
    if (replayed.report && !replayed.problem.empty()) {
      test.outcome = Outcome::failure;
      test.message = replayed.problem;
    }
    test.seconds = replayed.seconds;
    seconds += replayed.seconds;
    suite.tests.push_back(std::move(test));
  }
  return document({&suite, 1}, seconds);
}

}  // namespace jacfuzz
