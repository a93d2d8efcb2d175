// What is new, what is mended and what stays, between the reports of two campaigns.
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "blame/diagnose.h"
#include "campaign/check_files.h"
#include "cli/commands.h"
#include "report/folder.h"
#include "report/terminal.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

// A fingerprint of either scheme may stand on either side.
class Findings {
 public:
  explicit Findings(std::span<const Report> reports) {
    for (const Report& report : reports) {
      known_.add({report.fingerprint()});
      by_name_.add({report.fingerprint_by_name()});
      by_the_first_scheme_.add({report.first_scheme_fingerprint()});
    }
  }

  bool has(const Report& report) const {
    return known_.find(report) != nullptr || by_name_.find(report.fingerprint()) != nullptr ||
           (report.fingerprint().starts_with("v1-") &&
            by_the_first_scheme_.find(report) != nullptr);
  }

 private:
  Baseline known_;
  Baseline by_name_;
  Baseline by_the_first_scheme_;
};

struct Changes {
  std::vector<Report> added;
  std::vector<Report> mended;
  std::vector<Report> not_seen;  // Nothing shows whether they are mended.
  std::vector<Report> staying;
};

// A campaign may just have missed a finding. Only its case can show that it is mended.
void replay_the_unseen(Changes& changes, const TargetChoice& target, const Catalogue& catalogue) {
  std::map<fs::path, Report> by_path;
  std::vector<fs::path> files;
  for (Report& report : std::exchange(changes.not_seen, {})) {
    if (report.target().name != target.name || replay_command(report).empty()) {
      changes.not_seen.push_back(std::move(report));
      continue;
    }
    files.push_back(report.path);
    by_path.emplace(files.back(), std::move(report));
  }
  const auto verdict_of = [](const LoadedCase& loaded) -> Json {
    return {{"verdict",
             (loaded.without_running ? *loaded.without_running : diagnose(loaded.target, loaded.c))
                 .verdict}};
  };
  check_files(files, target, catalogue, verdict_of, [&](const fs::path& path, Json& result) {
    const Verdict verdict = result.value("verdict", Verdict::inconclusive);
    const Report& report = by_path.at(path);
    if (report.is_error() ? is_error(verdict) : is_finding(verdict)) {
      changes.staying.push_back(report);
    } else {
      (verdict == Verdict::ok ? changes.mended : changes.not_seen).push_back(report);
    }
  });
}

}  // namespace

int CompareCommand::run(const Catalogue& catalogue) const {
  target.validate();
  const LoadedReports before = load_reports(std::array{earlier});
  const LoadedReports after = load_reports(std::array{later});
  const Findings old_ones(before.findings);
  const Findings new_ones(after.findings);
  Changes changes;
  for (const Report& report : after.findings)
    (old_ones.has(report) ? changes.staying : changes.added).push_back(report);
  for (const Report& report : before.findings) {
    if (!new_ones.has(report)) changes.not_seen.push_back(report);
  }
  if (target.named && !changes.not_seen.empty()) replay_the_unseen(changes, target, catalogue);

  Json json = Json::object();
  std::string counts;
  for (auto [key, heading, reports] : {std::tuple("stays", "Stays", &changes.staying),
                                       {"not_seen", "Not seen again", &changes.not_seen},
                                       {"mended", "Mended", &changes.mended},
                                       {"new", "New", &changes.added}}) {
    sort_findings(*reports);
    json[key] = Json::array();
    for (const Report& report : *reports) json[key].push_back(report.json());
    counts = std::string(heading) + ": " + std::to_string(reports->size()) + ". " + counts;
    if (!as_json && !reports->empty())
      std::cout << heading << ":\n"
                << findings_table(*reports, policy.baseline, {.with_status = false});
  }
  counts.back() = '\n';
  std::cout << (as_json ? format_json(json) : counts);
  if (!as_json && !target.named && !changes.not_seen.empty())
    std::cout
        << "Give --target to replay those that were not seen again, and tell which are mended.\n";
  for (const LoadedReports* loaded : {&before, &after})
    std::ranges::for_each(loaded->problems, complain);
  return policy.exit_code(changes.added, !before.problems.empty() || !after.problems.empty());
}

}  // namespace jacfuzz
