// The flags. This is the only file that includes CLI11, which is slow to compile.
#include "cli/cli.h"

#include <sched.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <iostream>
#include <random>

#include "cli/commands.h"
#include "report/terminal.h"
#include "report/triage.h"
#include "support/text.h"
#include "target/pipe/worker.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

constexpr double default_seconds = 60;
constexpr double a_year = 365 * 24 * 3600.0;
constexpr int most_jobs = 256;

// What the chosen command does once its flags are parsed.
using Action = std::function<int()>;

// Stricter than CLI11's own conversions, which take "010" for 8 and "-1" for a huge number.
template <class T>
T parse_number(const std::string& flag, std::string_view text, T low, T high) {
  T value{};
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  if (parsed.ec == std::errc() && parsed.ptr == text.end() && value >= low && value <= high) {
    return value;
  }
  std::ostringstream message;
  message << flag << ": expected a " << (std::is_integral_v<T> ? "whole " : "") << "number from "
          << std::setprecision(10) << low << " to " << high << ", got " << in_quotes(text);
  throw BadInput(message.str());
}

Shard parse_shard(const std::string& text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos)
    throw BadInput("--shard: expected I/N, such as 1/4, got " + in_quotes(text));
  const int count = parse_number("--shard N", text.substr(slash + 1), 1, 1'000'000);
  return {parse_number("--shard I", text.substr(0, slash), 1, count), count};
}

int available_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return std::min(CPU_COUNT(&cores), most_jobs);
}

// Declares the flags of one command.
class Flags {
 public:
  Flags(CLI::App& app, const std::string& name, const std::string& about)
      : command_(app.add_subcommand(name, about)) {}

  CLI::Option* text(const std::string& name, const std::string& kind, const std::string& help,
                    const std::function<void(const std::string&)>& take) {
    const auto take_last = [name, take](const CLI::results_t& words) {
      if (words.back().empty()) throw BadInput(name + ": the value is empty");
      take(words.back());
      return true;
    };
    return command_->add_option(name, take_last, help)->type_name(kind)->take_last();
  }

  template <class T>
  CLI::Option* value(const std::string& name, const std::string& kind, const std::string& help,
                     T& into) {
    return text(name, kind, help, [&into](const std::string& word) { into = word; });
  }

  template <class T, class Into>
  void number(const std::string& name, const std::string& kind, const std::string& help, Into& into,
              T low, T high) {
    text(name, kind, help, [name, low, high, &into](const std::string& word) {
      into = parse_number(name, word, low, high);
    });
  }

  template <class T>
  CLI::Option* list(const std::string& name, const std::string& help, std::vector<T>& into) {
    const auto take = [&into](const CLI::results_t& words) {
      into.assign(words.begin(), words.end());
      return true;
    };
    return command_->add_option(name, take, help)->expected(1, -1)->take_all();
  }

  void paths(const std::string& name, const std::string& help, std::vector<fs::path>& into) {
    list(name, help, into)->required()->allow_extra_args();
  }

  void flag(const std::string& name, const std::string& help, bool& into, bool value = true) {
    command_->add_flag_callback(name, [&into, value] { into = value; }, help);
  }

  void json(bool& into) { flag("--json", "Print only JSON on stdout", into); }

  void target(TargetChoice& choice) {
    text("--target", "NAME", "engine (the default), or one of " + join(framework_names(), ", "),
         [&choice](const std::string& name) {
           choice.name = name;
           choice.named = true;
         });
    value("--python", "FILE", "A framework's interpreter (default: $JACFUZZ_PYTHON, or python3)",
          choice.python);
    value("--functions", "FILE", "A table of your own functions, in place of the framework's",
          choice.functions);
  }

  void checking(TargetChoice& choice) {
    target(choice);
    value("--fault", "NAME", "Plant this fault in the engine; see `jacfuzz faults`", choice.fault);
    number("--timeout", "SECONDS", "When a call has hung (default: 10, or 30 for a framework)",
           choice.timeout, 0.01, a_year);
  }

  void policy(Policy& policy) {
    text("--baseline", "FILE", "Known findings, which do not fail the run",
         [&policy](const std::string& file) { policy.baseline = read_baseline(file); });
    text("--fail-on", "error|warning", "The least severity that fails the run (default: error)",
         [&policy](const std::string& level) {
           if (level != "error" && level != "warning") {
             throw BadInput("--fail-on: " + unknown_name("severity", level, {"error", "warning"}));
           }
           policy.fail_on = level == "error" ? FailOn::error : FailOn::warning;
         });
  }

  void runs(Action& chosen, const Action& action) {
    command_->callback([&chosen, action] { chosen = action; });
  }

 private:
  CLI::App* command_;
};

void add_fuzz(CLI::App& app, const Catalogue& catalogue, Action& chosen) {
  const auto fuzz = std::make_shared<FuzzCommand>();
  CampaignOptions& options = fuzz->campaign;
  options.seed = std::random_device()() % 1'000'000'000;
  Flags flags(app, "fuzz", "Run a campaign: generate cases and report wrong derivatives");
  flags.checking(options.target);
  flags.list("--ops", "Only these ops", options.ops)->delimiter(',')->type_name("A,B");
  flags.value("--compiler", "NAME", "Spend most of the time on this compiler of the framework",
              options.compiler);
  flags.number("--time", "SECONDS", "Stop after this time (default: 60, unless --runs is given)",
               options.seconds, 0.0, a_year);
  flags.number<std::int64_t>("--runs", "N", "Stop after this many cases", options.runs, 0,
                             INT64_MAX);
  flags.number<std::uint64_t>("--seed", "N", "The seed (default: a random one)", options.seed, 0,
                              UINT64_MAX);
  flags.number("--jobs", "N", "Processes to run; 0 is one for each core (default: 1)", options.jobs,
               0, most_jobs);
  flags.text("--shard", "I/N", "Take share I of N of the ops and seeds",
             [&options](const std::string& text) { options.shard = parse_shard(text); });
  flags.value("--corpus", "DIR", "Start from the inputs here, and add new ones", options.corpus);
  flags.value("--reports", "DIR", "Where reports go (default: jacfuzz-out/reports)",
              options.reports);
  flags.flag("--fail-fast", "Stop at the first finding that fails the run", options.fail_fast);
  flags.flag("--no-guidance", "Draw every case afresh, without feedback or corpus", options.guided,
             false);
  flags.policy(options.policy);
  flags.value("--junit", "FILE", "Write JUnit XML", fuzz->junit);
  flags.value("--sarif", "FILE", "Write SARIF 2.1.0", fuzz->sarif);
  flags.value("--summary", "FILE", "Append a Markdown job summary", fuzz->summary);
  flags.flag("--reach", "Also print a table of what was reached of each op", fuzz->reach);
  flags.json(fuzz->json);
  flags.runs(chosen, [fuzz, &options, &catalogue] {
    if (!options.seconds && !options.runs) options.seconds = default_seconds;
    if (options.jobs == 0) options.jobs = available_cores();
    for (std::string& op : options.ops) std::erase(op, ' ');
    return fuzz->run(catalogue);
  });
}

void add_replay(CLI::App& app, const Catalogue& catalogue, Action& chosen) {
  const auto replay = std::make_shared<ReplayCommand>();
  Flags flags(app, "replay", "Check saved cases again");
  flags.paths("PATH", "Cases, reports, corpus inputs, or folders of them", replay->paths);
  flags.checking(replay->target);
  flags.number("--repeat", "N", "Check each case N times, and fail if its verdict varies",
               replay->repeat, 1, INT32_MAX);
  flags.policy(replay->policy);
  flags.value("--junit", "FILE", "Write JUnit XML", replay->junit);
  flags.json(replay->json);
  flags.runs(chosen, [replay, &catalogue] { return replay->run(catalogue); });
}

void add_minimize(CLI::App& app, const Catalogue& catalogue, Action& chosen) {
  const auto minimize = std::make_shared<MinimizeCommand>();
  Flags flags(app, "minimize", "Shrink a failing case while its verdict holds");
  flags.value("CASE", "", "A case, a report or a corpus input", minimize->path)->required();
  flags.value("-o,--output", "FILE", "Where the smaller case goes", minimize->output)->required();
  flags.checking(minimize->target);
  flags.runs(chosen, [minimize, &catalogue] { return minimize->run(catalogue); });
}

void add_triage(CLI::App& app, Action& chosen) {
  const auto options = std::make_shared<TriageOptions>();
  Flags flags(app, "triage", "List findings by harm, with those of one fault together");
  flags.paths("DIR", "Folders of reports", options->paths);
  flags.value("--html", "FILE", "Write one self-contained page", options->html);
  flags.policy(options->policy);
  flags.value("--write-baseline", "FILE", "Accept these findings as known",
              options->write_baseline);
  flags.list("--accept", "Accept only these findings or groups into the baseline", options->accept)
      ->delimiter(',')
      ->type_name("ID,ID");
  flags.value("--reason", "TEXT", "Why they are accepted", options->reason);
  flags.flag("--all", "List every finding, and not one for each group", options->all);
  flags.json(options->json);
  flags.runs(chosen, [options] { return triage(*options, std::cout, std::cerr); });
}

void add_compare(CLI::App& app, const Catalogue& catalogue, Action& chosen) {
  const auto compare = std::make_shared<CompareCommand>();
  Flags flags(app, "compare", "Tell which findings are new, which are mended and which stay");
  flags.value("OLD", "", "The reports of the earlier campaign", compare->earlier)->required();
  flags.value("NEW", "", "Those of the later one", compare->later)->required();
  flags.checking(compare->target);
  flags.policy(compare->policy);
  flags.json(compare->as_json);
  flags.runs(chosen, [compare, &catalogue] { return compare->run(catalogue); });
}

void add_merge(CLI::App& app, Action& chosen) {
  const auto merge = std::make_shared<MergeCommand>();
  Flags flags(app, "merge", "Join reports and corpora, and prune the corpus");
  flags.value("OUT_DIR", "", "Where the result goes; what it holds is merged too", merge->output)
      ->required();
  flags.paths("DIR", "Folders of reports or corpus inputs", merge->folders);
  flags.runs(chosen, [merge] { return merge->run(); });
}

void add_lists(CLI::App& app, const Catalogue& catalogue, Action& chosen) {
  const auto ops = std::make_shared<OpsCommand>();
  Flags ops_flags(app, "ops", "List the ops that a target has");
  ops_flags.target(ops->target);
  ops_flags.json(ops->json);
  ops_flags.runs(chosen, [ops, &catalogue] { return ops->run(catalogue); });

  const auto faults = std::make_shared<FaultsCommand>();
  Flags faults_flags(app, "faults", "List the faults that --fault can plant");
  faults_flags.json(faults->json);
  faults_flags.runs(chosen, [faults] { return faults->run(); });
}

// CLI11 would say only that a word was not expected.
std::string explain(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> extras = app.remaining(true);
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  if (extras.empty()) return error.what();
  std::vector<std::string> known;
  if (chosen.empty()) {
    for (const CLI::App* command : app.get_subcommands(nullptr)) {
      if (!command->get_group().empty()) known.push_back(command->get_name());
    }
    return unknown_name("command", extras[0], known);
  }
  if (!extras[0].starts_with('-')) return error.what();
  for (const CLI::Option* option : chosen[0]->get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  return unknown_name("flag", extras[0].substr(0, extras[0].find('=')), known);
}

int parse_and_run(int argc, char** argv, const Catalogue& catalogue) {
  CLI::App app("jacfuzz finds wrong derivatives.", "jacfuzz");
  app.footer(
      "Exit codes: 0, no error outside the baseline; 1, such an error;\n"
      "2, bad usage, bad input, or nothing could be checked.");
  app.set_version_flag("--version", "jacfuzz " JACFUZZ_VERSION);
  app.require_subcommand(0, 1);
  Action chosen;
  add_fuzz(app, catalogue, chosen);
  add_replay(app, catalogue, chosen);
  add_minimize(app, catalogue, chosen);
  add_triage(app, chosen);
  add_compare(app, catalogue, chosen);
  add_merge(app, chosen);
  add_lists(app, catalogue, chosen);
  // For the Python package. Without a group, it stays out of the help.
  bool many_jobs = false;
  CLI::App* lend = app.add_subcommand("lend")->group("");
  lend->add_flag("--many-jobs", many_jobs);
  lend->callback([&] { chosen = [&] { return serve_caller(many_jobs); }; });
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    complain(explain(app, error));
    std::cerr << "Run with --help for the usage.\n";
    return exit_trouble;
  }
  if (chosen) return chosen();
  std::cerr << app.help();
  return exit_trouble;
}

}  // namespace

void complain(const std::string& problem) {
  std::cerr << "jacfuzz: " << printable(problem) << '\n';
}

int run_cli(int argc, char** argv, const Catalogue& catalogue) {
  // A limit on file size is then an error to report, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int code = parse_and_run(argc, argv, catalogue);
    if (std::cout.flush()) return code;
    complain("cannot write to stdout");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return exit_trouble;
}

}  // namespace jacfuzz
