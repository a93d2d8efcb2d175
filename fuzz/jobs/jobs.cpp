#include "jobs/jobs.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "blame/diagnose.h"
#include "blame/wrong_inputs.h"
#include "case/case_json.h"
#include "case/validate.h"
#include "jobs/calls.h"
#include "minimise/circumstances.h"
#include "report/baseline.h"
#include "report/folder.h"
#include "report/terminal.h"
#include "search/budget.h"
#include "search/obligations.h"
#include "support/text.h"
#include "target/recording.h"

namespace jacfuzz {
namespace {

Json entry(const Report& report) { return {{"report", report.json()}, {"title", title(report)}}; }

UserFunction function_of(const Json& job) {
  return {job.value("function", "f"), job.value("identity", ""), job.value("origin", "")};
}

// A caller that has hung, or whose own process has met a crash, can answer nothing more.
bool is_final(const Json& job, Verdict verdict) {
  return verdict == Verdict::timeout || (is_fatal(verdict) && !job.value("isolated", false));
}

// A case without inputs gives only what differs from the first.
Case with_settings(Case c, const Json& settings) {
  c.wrt = settings.value("wrt", c.wrt);
  c.batched_directions = settings.value("batched_seeds", false);
  check_structure(c);
  return c;
}

// Whether random directions can replace the whole Jacobian. They cannot if one slope may be tiny
// beside the others, as where the function saturates. With few inputs they save nothing.
bool directions_will_do(const Case& c) {
  constexpr std::size_t fewest_inputs = 9;
  const auto is_moderate = [](double x) { return std::abs(x) > 1e-4 && std::abs(x) < 8; };
  const std::vector<double> point = c.point();
  return point.size() > longest_whole_side ||
         (point.size() >= fewest_inputs && std::ranges::all_of(point, is_moderate));
}

// The first case is the point to check. The rest are other ways to run it, which count only if
// they show an error that it does not.
Json check(Target& target, const Json& job) {
  const Json& cases = job.at("cases");
  Case c = case_from_json(cases.at(0));
  RecordingTarget recording(target);
  const bool brief = job.value("brief", false) && !c.cut && directions_will_do(c);
  // A recording does not tell one cut from another, and a step has no Jacobians to show.
  Target& judged = c.cut ? target : recording;
  Judgement judgement = diagnose(judged, c, {.screens = brief});
  for (std::size_t i = 1; i < cases.size(); ++i) {
    if (is_error(judgement.verdict) || !is_decided(judgement.verdict)) break;
    Case variant =
        cases[i].contains("inputs") ? case_from_json(cases[i]) : with_settings(c, cases[i]);
    // Another layout or fewer inputs change the code that runs, and not the function.
    const bool same_function =
        variant.vmap == c.vmap && !variant.batched_directions && variant.program[0].attrs.empty();
    DiagnoseOptions options = same_function ? quickly() : DiagnoseOptions{};
    options.effort.tries_conventions = false;
    if (judgement.checked.precision == DType::f64)
      options.effort.rounding = RoundingSearch::on_suspicion;
    Judgement other = diagnose(target, variant, options);
    if (is_error(other.verdict)) {
      c = std::move(variant);
      judgement = std::move(other);
    } else if (variant.wrt == c.wrt) {
      judgement.checked.passed.vmap = judgement.checked.passed.vmap || other.checked.passed.vmap;
      judgement.checked.left_out.merge(other.checked.left_out);
    }
  }
  if (const auto& unmet = judgement.checked.unmet; !unmet.empty() && !is_error(judgement)) {
    judgement = {.verdict = Verdict::inconclusive,
                 .detail = unmet.begin()->first + " was not checked: " + unmet.begin()->second,
                 .checked = judgement.checked};
  }
  const Triggers recorded = Triggers::named(job.value("trigger", std::vector<std::string>()));
  Finding finding{std::move(c), std::move(judgement)};
  Triggers triggers{Trigger::call};
  if (!is_final(job, finding.judgement.verdict)) {
    triggers = find_triggers(target, finding, {.recorded = recorded});
    add_circumstances(target, nullptr, finding, triggers);
    name_the_worst_input(target, finding.c, finding.judgement);
  }
  const ReportContext context{.function = function_of(job), .triggers = triggers};
  if (brief && finding.judgement.verdict == Verdict::ok) {
    Json passed = entry(make_report(target.info(), finding.c, finding.judgement, {}, context));
    passed["brief"] = true;
    return {{"reports", Json::array({std::move(passed)})}};
  }
  recording.play_back();
  const Report report = make_report(judged, finding.c, finding.judgement, context);
  return {{"reports", Json::array({entry(report)})}};
}

// Only the verdict, which costs far less than a report.
Json verdict_of(Target& target, const Json& job) {
  DiagnoseOptions options = quickly();
  options.effort.tries_conventions = job.value("conventions", false);
  if (job.value("screens_only", false))
    options.worth_judging = [](const Suspicion&) { return false; };
  const Judgement judgement = diagnose(target, case_from_json(job.at("case")), options);
  return {{"verdict", name(judgement.verdict)},
          {"is_steady", !judgement.flaky && !judgement.intermittent},
          {"reports", Json::array()}};
}

DType dtype_named(const Json& json) {
  const auto text = json.get<std::string>();
  const std::optional<DType> dtype = parse_dtype(text);
  if (!dtype) throw BadInput(unknown_name("dtype", text, {"f16", "bf16", "f32", "f64"}));
  return *dtype;
}

SignatureOptions signature_options(const Target& target, const Json& job) {
  const TargetTraits traits = target.traits();
  SignatureOptions options{.integer_dtype = traits.integer_dtype,
                           .layouts = traits.layouts,
                           .aliases = job.value("aliases", true),
                           .few_shapes = traits.traces_each_shape};
  if (job.contains("dtypes")) {
    options.dtypes.clear();
    for (const Json& dtype : job["dtypes"]) options.dtypes.push_back(dtype_named(dtype));
  }
  options.is_inferred = job.value("inferred", false);
  options.min_size = job.value("min_size", options.min_size);
  options.order = job.value("order", options.order);
  options.vmap = job.value("vmap", options.vmap);
  const Json tolerance = job.value("tolerance", Json::object());
  options.tolerance = {tolerance.value("relative", 0.0), tolerance.value("absolute", 0.0)};
  return options;
}

Demands demands_of(const Json& job, const Signature& signature, const SignatureOptions& options) {
  Demands demands{.modes = {.vmap = options.vmap},
                  .order = options.order,
                  .example = job.value("owes_the_example", true),
                  .from_python = true};
  const auto modes = job.value("modes", std::vector<std::string>{"reverse"});
  for (const Mode mode : both_modes)
    demands.modes[mode] = std::ranges::count(modes, name(mode)) > 0;
  const auto takes_any_float = [](const Signature::Parameter& p) {
    return p.kind == Signature::Kind::real && !p.dtype;
  };
  if (job.contains("dtypes") && std::ranges::any_of(signature.parameters, takes_any_float))
    demands.dtypes = options.dtypes;
  return demands;
}

Json to_json(const Coverage& coverage) {
  return {{"modes", coverage.modes},   {"orders", coverage.orders},
          {"dtypes", coverage.dtypes}, {"passes", coverage.passes},
          {"sizes", coverage.sizes},   {"left_out", coverage.left_out}};
}

std::string why_unchecked(const Variation& variation) {
  return variation.tried > 0 ? variation.why_not : "no case reached it";
}

// A variation that the user has asked for is an obligation. Gives the first that is not met.
std::string unmet_variation(const Variations& variations) {
  for (const Variation& variation : variations.all()) {
    if (variation.decided == 0 && variation.hold.empty())
      return variation.what + ": " + why_unchecked(variation);
  }
  return {};
}

void add_variations(Json& checked, const Variations& variations) {
  checked["varied"] = Json::object();
  for (const Variation& variation : variations.all()) {
    if (variation.decided > 0) {
      checked["varied"][variation.what] = variation.decided;
    } else if (!variation.hold.empty()) {
      checked["not_varied"][variation.what] = why_unchecked(variation);
    }
  }
}

Json fuzz(Target& target, const Json& job, Connection& caller) {
  const SignatureOptions options = signature_options(target, job);
  const Calls calls(job, options);
  const Signature signature = calls.signature_of(job);
  const std::optional<Case> example = calls.example_as(signature);
  const std::unique_ptr<Variations> generator = calls.with_variations(example);
  const Baseline baseline =
      job.contains("baseline") ? read_baseline(job["baseline"].get<std::string>()) : Baseline();
  const auto accepts = [&](const Report& report) { return baseline.find(report) != nullptr; };
  BudgetOptions loop{.seed = job.value("seed", std::uint64_t{0}),
                     .fail_fast = job.value("fail_fast", false)};
  if (job.contains("runs")) loop.runs = job["runs"].get<std::int64_t>();
  if (job.contains("seconds")) loop.seconds = job["seconds"].get<double>();
  loop.default_decided = job.value("decided", loop.default_decided);
  if (job.contains("most_work")) loop.most_work = job["most_work"].get<double>();
  if (job.value("progress", false)) {
    loop.on_progress = [&](std::int64_t runs) {
      caller.tell(json_line({{"request", "progress"}, {"runs", runs}}));
    };
  }

  Json unreadable = Json::object();
  const Json saved = job.value("saved", Json::object());
  for (const auto& item : saved.items()) {
    try {
      loop.starting_cases.push_back(case_from_json(item.value()));
      loop.starting_cases.back().tolerance = options.tolerance;
    } catch (const BadInput& error) {
      unreadable[item.key()] = error.what();
    }
  }

  loop.example = example;

  const UserFunction function = function_of(job);
  Session session(
      target, *generator,
      {.campaign = "seed-" + std::to_string(loop.seed),
       .function = function,
       .calls_of = [&](const std::string& /*op*/) { return calls.with_variations(example); },
       .accepts = accepts,
       .loses_its_target = [&](Verdict verdict) { return is_final(job, verdict); },
       .variations = generator.get()});
  run_search(session, loop);

  const Ledger& ledger = session.ledger();
  Demands demands = demands_of(job, signature, options);
  demands.unmet_variation = unmet_variation(*generator);
  Json outcome{{"runs", ledger.runs},
               {"verdicts", Json::object()},
               {"checked", to_json(coverage_of(ledger))},
               {"shortfall", shortfall(ledger, demands, function.name)},
               {"unreadable", unreadable},
               {"reports", Json::array()}};
  for (const Signature::Parameter& p : signature.parameters) {
    if (p.fixed && p.kind == Signature::Kind::real)
      outcome["checked"]["left_out"]["input " + p.name] = "the signature has it as fixed";
  }
  add_variations(outcome["checked"], *generator);
  for (std::size_t v = 0; v < verdict_names.size(); ++v) {
    if (ledger.verdicts[v] > 0) outcome["verdicts"][verdict_names[v]] = ledger.verdicts[v];
  }
  for (const Report& report : session.findings()) {
    Json& added = outcome["reports"].emplace_back(entry(report));
    if (const Baseline::Entry* accepted = baseline.find(report))
      added["accepted"] = accepted->reason;
  }
  return outcome;
}

Json store(const Json& job) {
  const SavedReport saved =
      save_report(job.at("folder").get<std::string>(), Report(job.at("report")));
  return {{"path", saved.report.path.string()}};
}

Json outcome_of(const Json& hello, Connection& caller) {
  const Json& job = hello.at("job");
  if (job.at("kind") == "store") return store(job);
  // The caller outlives the target, which therefore owns nothing of it.
  const auto target = make_pipe_target(read_hello(hello), {std::shared_ptr<void>(), &caller});
  if (job.at("kind") == "check") return check(*target, job);
  if (job.at("kind") == "verdict") return verdict_of(*target, job);
  require(job.at("kind") == "fuzz", "the kind of a job is check, verdict, fuzz or store");
  return fuzz(*target, job, caller);
}

}  // namespace

bool run_job(std::string greeting, Connection& caller) {
  Json outcome;
  try {
    const Json hello = read_message(std::exchange(greeting, {}));
    outcome = outcome_of(hello, caller);
  } catch (const InternalError& error) {
    outcome = {{"error", error.what()}, {"internal", true}};
  } catch (const std::exception& error) {
    outcome = {{"error", error.what()}};
  }
  outcome["request"] = "done";
  return caller.tell(json_line(outcome)) && !outcome.contains("error");
}

}  // namespace jacfuzz
