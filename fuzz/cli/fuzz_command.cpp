#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "campaign/campaign.h"
#include "campaign/tally.h"
#include "cli/commands.h"
#include "report/terminal.h"
#include "support/files.h"
#include "support/table.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

// So that the summary fits on a screen.
constexpr int most_described = 2;
constexpr std::size_t most_rows = 10;
constexpr std::size_t most_names = 8;

std::vector<std::string> dtype_names(const OpReach& reach) {
  std::vector<std::string> names;
  names.reserve(reach.dtypes.size());
  for (const DType dtype : reach.dtypes) names.emplace_back(name(dtype));
  return names;
}

std::vector<std::string> never_decided(const CampaignOutcome& outcome) {
  std::vector<std::string> ops;
  for (const OpReach& reach : outcome.ops) {
    if (decided_cases(reach.verdicts) == 0) ops.push_back(reach.op);
  }
  return ops;
}

Json to_json(const CampaignResult& result, const Baseline& baseline) {
  const CampaignOutcome& outcome = result.outcome;
  Json ops = Json::object();
  Json reach = Json::object();
  for (const OpReach& row : outcome.ops) {
    const std::int64_t runs = all_cases(row.verdicts);
    if (runs > 0) ops[row.op] = runs;
    reach[row.op] = {{"runs", runs},
                     {"dtypes", dtype_names(row)},
                     {"orders", row.orders},
                     {"verdicts", verdicts_to_json(row.verdicts)}};
  }
  Json findings = Json::array();
  for (const Report& report : outcome.findings) {
    Json& finding = findings.emplace_back(report.json());
    finding["first_run"] = result.first_runs.at(report.fingerprint());
    if (!baseline.entries.empty()) finding["known"] = baseline.find(report) != nullptr;
  }
  return {{"runs", all_cases(outcome.verdicts)},
          {"compiled_runs", result.compiled_runs},
          {"seconds", outcome.seconds},
          {"cpu_seconds", result.cpu_seconds},
          {"mpfr_seconds", result.mpfr_seconds},
          {"seed", outcome.seed},
          {"verdicts", verdicts_to_json(outcome.verdicts)},
          {"ops", std::move(ops)},
          {"reach", std::move(reach)},
          {"never_decided", never_decided(outcome)},
          {"findings", std::move(findings)},
          {"problems", outcome.problems}};
}

std::string reach_table(const CampaignOutcome& outcome) {
  std::vector<Row> rows{
      {"op", "runs", "ok", "kink", "undecided", "warning", "error", "orders", "dtypes"}};
  for (const OpReach& reach : outcome.ops) {
    const auto count = [&](Verdict verdict) { return reach.verdicts[static_cast<int>(verdict)]; };
    const std::int64_t runs = all_cases(reach.verdicts);
    const std::int64_t decided = decided_cases(reach.verdicts);
    const std::int64_t sound = count(Verdict::ok) + count(Verdict::kink);
    const std::int64_t warnings = count(Verdict::precision_loss);
    std::string orders;
    for (const int order : reach.orders) orders += std::to_string(order) + " ";
    rows.push_back({reach.op, std::to_string(runs), std::to_string(count(Verdict::ok)),
                    std::to_string(count(Verdict::kink)), std::to_string(runs - decided),
                    std::to_string(warnings), std::to_string(decided - sound - warnings), orders,
                    join(dtype_names(reach), " ")});
  }
  return format_table(rows, "lrrrrrrll");
}

// What matters most comes last, where a terminal leaves it in view.
void print_summary(const CampaignResult& result, const CampaignOptions& options, bool reach) {
  const CampaignOutcome& outcome = result.outcome;
  const Baseline& baseline = options.policy.baseline;
  std::cout << '\n' << (reach ? reach_table(outcome) + '\n' : "");
  if (std::vector<std::string> ops = never_decided(outcome); !ops.empty()) {
    const std::size_t more = reach || ops.size() <= most_names ? 0 : ops.size() - most_names;
    ops.resize(ops.size() - more);
    std::cout << "Never decided: " << join(ops, ", ")
              << (more > 0 ? " and " + std::to_string(more) + " more; see --reach" : "") << "\n\n";
  }
  // A warning that is accepted is no news.
  std::vector<Report> listed = outcome.findings;
  std::erase_if(listed, [&](const Report& report) {
    return !report.is_error() && baseline.find(report) != nullptr;
  });
  std::cout << findings_table(listed, baseline, {most_rows, most_rows})
            << describe_failing(outcome.findings, options.policy, most_described)
            << describe_not_met(baseline, outcome.findings, most_described);
  const std::int64_t runs = all_cases(outcome.verdicts);
  std::cout << (result.interrupted ? "Interrupted after " : "") << counted(runs, "run") << " in "
            << std::round(10 * outcome.seconds) / 10 << " s, seed " << outcome.seed
            << (runs > 0 ? ": " + describe(outcome.verdicts) : "") << ".\n"
            << totals(outcome.findings, baseline)
            << (outcome.findings.empty() ? "" : ", in " + printable(options.reports.string()))
            << ".\n";
  const bool has_errors = std::ranges::any_of(outcome.findings, &Report::is_error);
  if (outcome.target.name == "engine" && outcome.target.fault.empty() && !has_errors &&
      options.ops.empty()) {
    std::cout << "To see a finding, plant a fault with --fault segment-max-empty --fail-fast, or "
                 "meet PyTorch's own with --target torch --ops det.\n";
  }
}

void append(const fs::path& path, const std::string& text) {
  std::ofstream file(path, std::ios::app);
  file << text << std::flush;
  if (!file)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

// Returns whether all were written.
bool write_ci_files(const FuzzCommand& command, const CampaignOutcome& outcome,
                    const Catalogue& catalogue) {
  const Policy& policy = command.campaign.policy;
  bool written = true;
  const auto attempt = [&](const fs::path& path, const auto& write, const auto& text) {
    try {
      if (!path.empty()) write(path, text());
    } catch (const std::system_error& error) {
      complain(error.what());
      written = false;
    }
  };
  attempt(command.junit, write_atomically, [&] { return campaign_junit(outcome, policy); });
  attempt(command.sarif, write_atomically,
          [&] { return campaign_sarif(outcome, policy, catalogue); });
  attempt(command.summary, append, [&] { return campaign_markdown(outcome, policy); });
  return written;
}

}  // namespace

int FuzzCommand::run(const Catalogue& catalogue) const {
  // A path that cannot work should fail now, and not at the end of a long campaign.
  for (const fs::path& file : {junit, sarif, summary}) {
    make_folder(file.parent_path());
    if (fs::is_directory(file))
      throw BadInput("cannot write " + file.string() + ": it is a folder");
  }
  const CampaignResult result = run_campaign(campaign, catalogue, std::cerr);
  const CampaignOutcome& outcome = result.outcome;
  const bool written = write_ci_files(*this, outcome, catalogue);
  if (json) {
    std::cerr << describe_not_met(campaign.policy.baseline, outcome.findings);
    std::cout << format_json(to_json(result, campaign.policy.baseline));
  } else {
    print_summary(result, campaign, reach);
  }
  for (const std::string& problem : outcome.problems) complain(problem);
  return campaign.policy.exit_code(outcome.findings, !written || !outcome.problems.empty());
}

}  // namespace jacfuzz
