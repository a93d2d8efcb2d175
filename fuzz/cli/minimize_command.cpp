#include <iostream>
#include <nlohmann/json.hpp>

#include "blame/diagnose.h"
#include "campaign/check_files.h"
#include "case/case_json.h"
#include "cli/commands.h"
#include "minimise/minimise.h"
#include "report/terminal.h"
#include "support/files.h"

namespace jacfuzz {
namespace {

std::string size_of(const Case& c) {
  std::int64_t elements = 0;
  for (const Input& input : c.inputs) elements += std::ssize(input.tensor.data);
  return counted(std::ssize(c.program), "step") + " on " + counted(elements, "element");
}

Json minimise_case(const LoadedCase& loaded, const std::filesystem::path& output) {
  Finding finding{loaded.c, loaded.without_running ? *loaded.without_running
                                                   : diagnose(loaded.target, loaded.c)};
  const Verdict verdict = finding.judgement.verdict;
  if (!is_finding(verdict)) {
    throw BadInput("there is nothing to minimise: the verdict is " + std::string(name(verdict)));
  }
  if (loaded.without_running) {
    throw BadInput("cannot be minimised, as it ends the process: " + finding.judgement.detail);
  }
  MinimiseOptions options{.stop = [&] {
    loaded.beat();
    return false;
  }};
  options.keep_names = true;
  if (loaded.target.traits().costly_calls) options.max_checks = 400;
  if (verdict == Verdict::timeout) options.max_checks = 30;
  finding = minimise(loaded.target, std::move(finding), options);
  const Report report = make_report(loaded.target, finding.c, finding.judgement,
                                    {.triggers = loaded.triggers_of(finding), .source = output});
  return {{"report", report.json()}, {"before", size_of(loaded.c)}};
}

}  // namespace

int MinimizeCommand::run(const Catalogue& catalogue) const {
  target.validate();
  const auto work = [&](const LoadedCase& loaded) { return minimise_case(loaded, output); };
  check_files({&path, 1}, target, catalogue, work, [&](const auto& /*path*/, Json& result) {
    if (result.contains("bad")) throw BadInput(result["bad"].get<std::string>());
    Report report(std::move(result["report"]));
    report.path = output;
    write_atomically(output, format_json(case_to_json(report.subject())));
    std::cout << describe(report) << "\nFrom " << result["before"].get<std::string>() << " to "
              << size_of(report.subject()) << ", in " << printable(output.string()) << ".\n";
  });
  return 0;
}

}  // namespace jacfuzz
