#include "results.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <ostream>

#include "case/json_text.h"
#include "report/terminal.h"
#include "target/native/chart.h"
#include "target/native/input_code.h"

namespace jacfuzz {

CheckResult to_result(const BlackBox& f, const Report& report) {
  CheckResult result{.verdict = std::string(name(report.verdict())),
                     .severity = std::string(report.severity()),
                     .modes = report.modes().names(),
                     .text = describe(report),
                     .json = format_json(report.json()),
                     .trigger = report.triggers().names(),
                     .summary = report.json()["summary"]};
  const Json& checked = report.json()["checked"];
  checked["modes"].get_to(result.checked.modes);
  checked["dtypes"].get_to(result.checked.dtypes);
  checked["left_out"].get_to(result.checked.left_out);
  const Case c = without_tangents(report.subject());
  for (const std::string& arg : c.program[0].args)
    result.inputs.push_back(c.find_input(arg)->tensor);
  if (!report.path.empty()) result.text += "  report  " + printable(report.path.string()) + "\n";
  if (is_finding(report.verdict())) result.text += "\n" + input_code(f, c);
  return result;
}

Tolerance to_tolerance(double rtol, double atol) {
  require(std::isfinite(rtol + atol) && rtol >= 0 && atol >= 0,
          "rtol and atol must be finite and not negative");
  return {rtol, atol};
}

std::ostream& operator<<(std::ostream& out, const CheckResult& result) {
  return out << result.text;
}

std::ostream& operator<<(std::ostream& out, const FuzzResult& result) {
  for (const CheckResult& error : result.errors) out << error << '\n';
  out << counted(result.runs, "run") << ", seed " << result.seed;
  const char* separator = ": ";
  for (const auto& [verdict, count] : result.verdicts) {
    out << std::exchange(separator, ", ") << count << ' ' << verdict;
  }
  return out << ".\n";
}

}  // namespace jacfuzz
