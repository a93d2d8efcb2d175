#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "blame/diagnose.h"
#include "campaign/check_files.h"
#include "campaign/tally.h"
#include "case/case_file.h"
#include "cli/commands.h"
#include "process/child.h"
#include "report/ci.h"
#include "report/terminal.h"
#include "support/files.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> find_cases(const std::vector<fs::path>& paths,
                                 std::vector<std::string>& problems) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    std::error_code absent;
    if (!fs::is_directory(path, absent)) {
      files.push_back(path);
      continue;
    }
    std::ranges::copy_if(
        list_files(path, problems), std::back_inserter(files),
        [](const fs::path& file) { return has_json_extension(file) || is_input_file(file); });
  }
  return files;
}

// A baseline may be kept beside its reports.
bool is_baseline_file(const fs::path& path) {
  constexpr std::uintmax_t largest_baseline = 8 << 20;
  std::error_code unreadable;
  try {
    return fs::file_size(path, unreadable) <= largest_baseline && is_baseline(read_json_file(path));
  } catch (const BadInput&) {
    return false;
  }
}

// Why a report would pass on this target and say nothing. Empty if it would not, or is no report.
std::string other_target(const fs::path& path, const TargetChoice& chosen) {
  TargetInfo made_on;
  try {
    if (is_input_file(path)) return {};
    const Report report(read_json_file(path));
    if (report.json().contains("function")) {
      return "this report is about your own function " + printable(report.blamed()) +
             "; pass that and this file to jacfuzz.replay in Python, or to jacfuzz::replay in C++";
    }
    if (chosen.named) return {};
    made_on = report.target();
  } catch (const BadInput&) {
    return {};
  }
  if (made_on.name != chosen.name) {
    return "this is a report about the target " + in_quotes(made_on.name) +
           "; say with --target where to replay it";
  }
  if (made_on.fault.empty() || !chosen.fault.empty()) return {};
  return "this report is about a planted fault; pass --fault " + printable(made_on.fault) +
         " to see it, or --target engine to replay its case without the fault";
}

// If the verdict varies, the report is of the gravest.
Json replay_case(const LoadedCase& loaded, int repeat) {
  ReportContext context{.triggers = {Trigger::call}, .source = loaded.path};
  if (loaded.without_running) {
    const Report report =
        make_report(loaded.target.info(), loaded.c, *loaded.without_running, {}, context);
    return {{"report", report.json()}, {"seconds", 0}};
  }
  const double start = seconds_now();
  VerdictCounts counts{};
  Judgement gravest;
  for (int i = 0; i < repeat; ++i) {
    Judgement judgement = diagnose(loaded.target, loaded.c);
    ++counts[static_cast<int>(judgement.verdict)];
    if (i == 0 || judgement.verdict < gravest.verdict) gravest = std::move(judgement);
    loaded.beat();
  }
  const double seconds = seconds_now() - start;
  context.triggers = loaded.triggers_of({loaded.c, gravest});
  Json report = make_report(loaded.target, loaded.c, gravest, context).json();
  if (counts[static_cast<int>(gravest.verdict)] < repeat)
    report["varies"] = verdicts_to_json(counts);
  return {{"report", std::move(report)}, {"seconds", seconds}};
}

class Replay {
 public:
  explicit Replay(const ReplayCommand& command) : command_(command) {}

  void add(const fs::path& path, Json& result) {
    if (result.contains("bad")) {
      const bool named = std::ranges::find(command_.paths, path) != command_.paths.end();
      if (named || !is_baseline_file(path)) refuse(path, result["bad"].get<std::string>());
      return;
    }
    Report report(std::move(result["report"]));
    report.path = path;
    ReplayedCase replayed{path.string(), report, "", result["seconds"].get<double>()};
    if (report.json().contains("varies")) {
      replayed.problem = "the verdict varies: " + report.json()["varies"].dump();
      complain(path.string() + ": " + replayed.problem);
      varies_ = true;
    }
    ++verdicts_[static_cast<int>(report.verdict())];
    if (!command_.json) show(report);
    reports_.push_back(std::move(report));
    cases_.push_back(std::move(replayed));
  }

  void refuse(const fs::path& path, const std::string& problem) {
    complain(problem);
    cases_.push_back({path.string(), std::nullopt, problem});
    trouble_ = true;
  }

  int finish() {
    if (decided_cases(verdicts_) == 0 && !trouble_) {
      refuse("replay", reports_.empty() ? "nothing was checked: there is no case to replay"
                                        : "nothing was checked: no case was decided");
    } else if (2 * decided_cases(verdicts_) < all_cases(verdicts_) && !trouble_) {
      refuse("replay", "too little was checked: only " + std::to_string(decided_cases(verdicts_)) +
                           " of " + counted(all_cases(verdicts_), "case") + " were decided");
    }
    std::ostream& notes = command_.json ? std::cerr : std::cout;
    notes << describe_not_met(command_.policy.baseline, reports_);
    if (command_.json) {
      Json list = Json::array();
      for (const Report& report : reports_) list.push_back(report.json());
      std::cout << format_json(list);
    } else if (!reports_.empty()) {
      std::cout << "Replayed " << counted(std::ssize(reports_), "case") << ": "
                << describe(verdicts_) << ".\n";
    }
    if (!command_.junit.empty())
      write_atomically(command_.junit, replay_junit(cases_, command_.policy));
    return std::max(command_.policy.exit_code(reports_, trouble_), varies_ ? 1 : 0);
  }

 private:
  void show(const Report& report) const {
    std::cout << printable(report.path.string()) << ": " << name(report.verdict());
    if (is_finding(report.verdict())) {
      std::cout << '\n' << describe(report, command_.policy.baseline);
    } else if (report.verdict() != Verdict::ok) {
      std::cout << " (" << printable(report.summary()) << ')';
    }
    std::cout << '\n' << std::flush;
  }

  const ReplayCommand& command_;
  std::vector<ReplayedCase> cases_;
  std::vector<Report> reports_;
  VerdictCounts verdicts_{};
  bool trouble_ = false;
  bool varies_ = false;
};

}  // namespace

int ReplayCommand::run(const Catalogue& catalogue) const {
  target.validate();
  std::vector<std::string> problems;
  std::vector<fs::path> files = find_cases(paths, problems);
  Replay replay(*this);
  for (const std::string& problem : problems) replay.refuse(problem, problem);
  std::erase_if(files, [&](const fs::path& path) {
    const std::string problem = other_target(path, target);
    if (!problem.empty()) replay.refuse(path, path.string() + ": " + problem);
    return !problem.empty();
  });
  check_files(
      files, target, catalogue,
      [this](const LoadedCase& loaded) { return replay_case(loaded, repeat); },
      [&](const fs::path& path, Json& result) { replay.add(path, result); });
  return replay.finish();
}

}  // namespace jacfuzz
