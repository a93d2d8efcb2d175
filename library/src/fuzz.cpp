// Campaigns from a signature.
#include <algorithm>
#include <iostream>

#include "generate/signature_generator.h"
#include "process/child.h"
#include "report/baseline.h"
#include "report/folder.h"
#include "report/terminal.h"
#include "results.h"
#include "runner.h"
#include "search/budget.h"
#include "search/obligations.h"
#include "support/files.h"
#include "target/native/parameters.h"
#include "target/native/tangents.h"

namespace jacfuzz {
namespace {

constexpr std::int64_t default_decided = 5'000;

std::unique_ptr<Generator> generator_for(const BlackBox& f, std::string_view signature,
                                         const FuzzOptions& options) {
  return with_tangents(
      f, make_signature_generator(fit_signature(f, parse_signature_of_tensors(signature)),
                                  {.dtypes = {DType::f64},
                                   .min_size = options.min_size,
                                   .constants = f.selective,
                                   .tolerance = to_tolerance(options.rtol, options.atol)}));
}

std::vector<Case> saved_cases(const BlackBox& f, const FuzzOptions& options) {
  if (options.reports.empty()) return {};
  make_folder(options.reports);
  const LoadedReports loaded = load_reports({&options.reports, 1});
  for (const std::string& problem : loaded.problems) {
    std::cerr << "jacfuzz: " << printable(problem) << '\n';
  }
  std::vector<Case> cases;
  for (const Report& report : loaded.findings) {
    if (report.target().name != cpp_target || report.blamed() != f.name) continue;
    cases.emplace_back(report.subject()).tolerance = {options.rtol, options.atol};
  }
  return cases;
}

BudgetOptions loop_options(const BlackBox& f, const FuzzOptions& options) {
  require(options.runs.value_or(1) > 0, "runs must be positive");
  require(options.seconds.value_or(1) > 0, "seconds must be positive");
  return {.seed = options.seed,
          .runs = options.runs,
          .seconds = options.seconds,
          .default_decided = default_decided,
          .fail_fast = options.fail_fast,
          .starting_cases = saved_cases(f, options)};
}

// Every rule that was given has to be checked.
Demands demands_of(const BlackBox& f) {
  return {.modes = {.reverse = f.vjp.run || (f.jvp.run && f.jacobian),
                    .forward = f.jvp.run || f.jacobian}};
}

std::int64_t hits_of(const Report& report, const Ledger& ledger) {
  const auto rows = ledger.findings();
  const auto row = std::ranges::find_if(rows, [&](const Ledger::FindingRow& each) {
    return each.fingerprint.view() == report.fingerprint();
  });
  return row == rows.end() ? 1 : row->hits;
}

void add(const FuzzResult& more, FuzzResult& result) {
  result.errors.insert(result.errors.end(), more.errors.begin(), more.errors.end());
  result.warnings.insert(result.warnings.end(), more.warnings.begin(), more.warnings.end());
  result.accepted.insert(result.accepted.end(), more.accepted.begin(), more.accepted.end());
  result.runs += more.runs;
  for (const auto& [verdict, count] : more.verdicts) result.verdicts[verdict] += count;
}

}  // namespace

FuzzResult fuzz(const BlackBox& f, std::string_view signature, const FuzzOptions& options) {
  check_rules(f);
  BlackBoxTarget target(f);
  const std::unique_ptr<Generator> generator = generator_for(f, signature, options);
  BudgetOptions loop = loop_options(f, options);
  loop.stop = [&] { return target.misuse != nullptr; };

  const Baseline baseline = options.baseline.empty() ? Baseline() : read_baseline(options.baseline);
  const auto accepts = [&](const Report& report) { return baseline.find(report) != nullptr; };
  const auto ledger = make_shared_with_children<Ledger>();
  const std::string campaign = "seed-" + std::to_string(options.seed);
  const auto resume = [&](const Emit& emit) {
    return Session(
        target, *generator,
        {.campaign = campaign,
         .function = {f.name},
         .calls_of = [&](const std::string&) { return generator_for(f, signature, options); },
         .on_finding = emit,
         .accepts = accepts,
         .ledger = ledger.get()});
  };
  const auto run = [&](const Emit& emit) {
    Session session = resume(emit);
    run_search(session, loop);
    if (target.misuse) std::rethrow_exception(target.misuse);
  };
  const Checks checks{
      .run = run,
      .retry = [&](Target& guarded, const Case& c,
                   const Emit& emit) { resume(emit).check_on(guarded, c); },
      .record_death = [&](const Case& c, const Judgement& death,
                          const Emit& emit) { resume(emit).record_death(c, death); }};

  FuzzResult result{.seed = options.seed};
  for (const Report& found : run_checks(target, checks, options.isolate, options.timeout)) {
    Report report = found.with_hits({{campaign, hits_of(found, *ledger)}});
    if (!options.reports.empty()) report.path = save_report(options.reports, report).report.path;
    auto& by_severity = report.is_error() ? result.errors : result.warnings;
    (accepts(report) ? result.accepted : by_severity).push_back(to_result(f, report));
  }
  if (const std::string lack = shortfall(*ledger, demands_of(f), f.name); !lack.empty())
    throw BadInput(lack);
  const Coverage coverage = coverage_of(*ledger);
  result.checked = {coverage.modes, coverage.dtypes, coverage.left_out, coverage.sizes};
  result.runs = ledger->runs;
  for (std::size_t v = 0; v < verdict_names.size(); ++v) {
    if (ledger->verdicts[v] > 0) result.verdicts.emplace(verdict_names[v], ledger->verdicts[v]);
  }
  if (f.gradient && result.errors.empty()) add(fuzz(*f.gradient, signature, options), result);
  return result;
}

}  // namespace jacfuzz
