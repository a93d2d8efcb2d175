#include "campaign/campaign.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <ostream>
#include <random>

#include "campaign/findings.h"
#include "campaign/job.h"
#include "campaign/tally.h"
#include "report/terminal.h"
#include "support/files.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

constexpr double seconds_between_saves = 30;
// The time that a job gets to finish its case once the campaign is over.
constexpr double grace_seconds = 2;
// A job that dies this often without finishing a case will not recover.
constexpr int most_deaths_in_a_row = 5;

volatile std::sig_atomic_t interrupted = 0;

class InterruptHandler {
 public:
  InterruptHandler() {
    interrupted = 0;
    const auto handle = [](int /*signal*/) { interrupted = 1; };
    old_int_ = std::signal(SIGINT, handle);
    old_term_ = std::signal(SIGTERM, handle);
  }
  ~InterruptHandler() {
    std::signal(SIGINT, old_int_);
    std::signal(SIGTERM, old_term_);
  }
  InterruptHandler(const InterruptHandler&) = delete;
  InterruptHandler& operator=(const InterruptHandler&) = delete;

 private:
  void (*old_int_)(int);
  void (*old_term_)(int);
};

// Shuffled, so that short campaigns on a large corpus do not all start from the same part.
std::vector<fs::path> list_corpus(const CampaignOptions& options) {
  if (options.corpus.empty() || !options.guided) return {};
  make_folder(options.corpus);
  std::vector<std::string> problems;
  std::vector<fs::path> inputs = list_files(options.corpus, problems);
  if (!problems.empty()) throw BadInput(problems.front());
  Random random(options.seed);
  for (std::size_t i = inputs.size(); i > 1; --i) std::swap(inputs[i - 1], inputs[random.below(i)]);
  return inputs;
}

// Campaigns that are bound to meet the same cases have the same id, so their hits count once.
std::string campaign_id(const CampaignOptions& options, const std::vector<fs::path>& inputs) {
  Json settings = {options.target.name, options.target.fault,     options.ops,
                   options.seed,        options.runs.value_or(0), options.jobs,
                   options.shard.index, options.shard.count,      options.guided};
  if (!options.target.functions.empty()) settings.push_back(options.target.functions);
  for (const fs::path& input : inputs) settings.push_back(stable_hash(input.filename().string()));
  if (options.seconds) settings.push_back(std::random_device()());
  return to_hex(stable_hash(settings.dump(-1, ' ', false, Json::error_handler_t::replace)));
}

class Campaign {
 public:
  Campaign(const CampaignOptions& options, const Catalogue& catalogue, std::ostream& progress)
      : options_(options),
        catalogue_(catalogue),
        progress_(progress),
        stored_inputs_(list_corpus(options)),
        findings_(options.reports, campaign_id(options, stored_inputs_)),
        signals_(make_shared_with_children<Signals>()) {
    make_folder(options.reports);
    adopt_orphans();
    signals_->stop = options.seconds == 0;
    for (int index = 0; index < options.jobs; ++index) {
      Slot& slot = slots_.emplace_back(Slot{index, make_shared_with_children<JobState>()});
      ledgers_.push_back(&slot.state->ledger);
      start(slot);
    }
  }

  CampaignResult run() {
    for (auto alive = children(); !alive.empty(); alive = children()) {
      Child::wait_for_any(alive, 0.05);
      for (Slot& slot : slots_) {
        if (slot.supervisor) attend(slot);
      }
      keep_time();
    }
    if (!started_at_) {
      throw BadInput(problems_.empty() ? "interrupted before the target started" : problems_[0]);
    }
    const double seconds = elapsed();
    // The workers of a job that was killed die of that.
    for (int pause = 0; pause < 100 && ::waitpid(-1, nullptr, WNOHANG) >= 0; ++pause)
      ::usleep(5000);
    findings_.count(ledgers_);
    save();
    return result(seconds);
  }

 private:
  struct Slot {
    int index;
    std::shared_ptr<JobState> state;
    std::unique_ptr<Supervisor> supervisor;
  };

  double elapsed() const { return started_at_ ? seconds_now() - *started_at_ : 0; }

  std::vector<const Child*> children() const {
    std::vector<const Child*> alive;
    for (const Slot& slot : slots_) {
      if (slot.supervisor) alive.push_back(&slot.supervisor->child());
    }
    return alive;
  }

  void start(Slot& slot) {
    ++slot.state->starts;
    const JobPlan plan{options_, catalogue_, stored_inputs_, slot.index, *signals_, *slot.state};
    slot.supervisor = std::make_unique<Supervisor>(
        slot.state->heartbeat, [&](const Outbox& outbox) { run_job(plan, outbox); });
  }

  void attend(Slot& slot) {
    for (Json& message : slot.supervisor->attend()) read(message);
    if (!slot.supervisor->child().ended()) return;
    const bool died = !slot.supervisor->child().death().empty() && !killing_;
    slot.supervisor.reset();
    JobState& state = *slot.state;
    // It may have hung, but has not had the full time limit to show it.
    if (const auto c = killing_ ? state.heartbeat.unfinished_case() : std::nullopt)
      notify("the campaign ended during a case of " + join(c->ops(), ", "));
    if (!died) return;

    // Only the engine's ops run in a job, so any other death is no finding about the target.
    if (state.heartbeat.case_size == 0 || !options_.target.is_engine()) {
      state.heartbeat.case_size = 0;
      add_problem("a job ended outside any call of the target, of " +
                  std::string(state.heartbeat.cause.view()));
    }
    if (state.heartbeat.deaths >= most_deaths_in_a_row) {
      give_up("a job died " + counted(state.heartbeat.deaths, "time") + " in a row");
    } else if (!signals_->stop || state.heartbeat.case_size > 0) {
      start(slot);
    }
  }

  void read(Json& message) {
    if (message.contains("error")) give_up(message["error"].get<std::string>());
    if (message.contains("notice")) notify(message["notice"].get<std::string>());
    if (message.contains("target") && !started_at_) begin(message);
    if (!message.contains("report")) return;
    const Report report(std::move(message["report"]));
    const bool first = findings_.add(report);
    save();
    if (first && report.is_error()) {
      const bool known = options_.policy.baseline.find(report) != nullptr;
      stamp() << (known ? "known" : "new") << " error: " << title(report) << '\n';
    }
  }

  // The clock starts here, since a framework can take longer to import than a campaign lasts.
  void begin(const Json& message) {
    started_at_ = seconds_now();
    const auto target = message["target"].get<std::vector<std::string>>();
    target_ = {target.at(0), target.at(1), target.at(2), target.at(3)};
    scope_ = message["ops"].get<std::vector<std::string>>();
    progress_ << "Fuzzing " << printable(target_.name + " " + target_.version)
              << (target_.fault.empty() ? "" : " with the fault " + target_.fault) << ": "
              << counted(std::ssize(scope_), "op") << ", seed " << options_.seed << ", "
              << counted(options_.jobs, "job");
    if (!stored_inputs_.empty())
      progress_ << ", " << counted(std::ssize(stored_inputs_), "stored input");
    progress_ << ". Ctrl-C ends it with a summary.\n";
  }

  void keep_time() {
    const double now = elapsed();
    if (options_.seconds && now >= *options_.seconds / 2) signals_->half_time = true;
    if (interrupted != 0 || (options_.seconds && now >= *options_.seconds)) signals_->stop = true;
    if (signals_->stop) {
      if (!stopped_at_) stopped_at_ = seconds_now();
      killing_ = seconds_now() - *stopped_at_ > grace_seconds;
      for (const Child* child : children()) {
        if (killing_) child->kill();
      }
      return;
    }
    if (now >= next_progress_) {
      show_progress();
      next_progress_ = now + std::clamp(now / 4, 1.0, 60.0);
    }
    if (now >= next_save_) {
      findings_.count(ledgers_);
      save();
      next_save_ = now + seconds_between_saves;
    }
  }

  std::ostream& stamp() {
    return progress_ << std::setw(6) << static_cast<std::int64_t>(elapsed()) << " s  ";
  }

  void show_progress() {
    const VerdictCounts verdicts = sum_verdicts(ledgers_);
    const std::int64_t runs = all_cases(verdicts);
    const std::int64_t ok = verdicts[static_cast<int>(Verdict::ok)];
    stamp() << counted(runs, "run") << ", "
            << static_cast<std::int64_t>(static_cast<double>(runs) / elapsed()) << " a second, "
            << 100 * ok / std::max<std::int64_t>(runs, 1) << "% ok. "
            << totals(findings_.reports(), options_.policy.baseline) << ".\n";
  }

  void save() {
    if (cannot_save_) return;
    try {
      for (const std::string& warning : findings_.save()) notify(warning);
    } catch (const std::exception& error) {
      cannot_save_ = true;
      give_up(error.what());
    }
  }

  void notify(const std::string& text) { stamp() << "note: " << printable(text) << '\n'; }

  void add_problem(const std::string& text) {
    if (std::ranges::find(problems_, text) == problems_.end()) problems_.push_back(text);
  }

  void give_up(const std::string& problem) {
    add_problem(problem);
    signals_->stop = true;
  }

  CampaignResult result(double seconds) {
    CampaignResult result{.first_runs = findings_.first_runs(),
                          .cpu_seconds = cpu_seconds_with_children(),
                          .interrupted = interrupted != 0};
    std::string why_undecided = "no case was sound, or the time was too short";
    for (const Slot& slot : slots_) {
      result.mpfr_seconds += slot.state->mpfr_seconds;
      const Ledger& ledger = slot.state->ledger;
      result.compiled_runs += ledger.compiled.passed;
      if (ledger.compiled.tried > ledger.compiled.passed)
        why_undecided = ledger.compiled.why.view();
      if (ledger.malformed == 0) continue;
      notify("jacfuzz could not run " + counted(ledger.malformed, "generated case") +
             ", the last because: " + std::string(ledger.last_malformed.view()));
    }
    const VerdictCounts verdicts = sum_verdicts(ledgers_);
    if (decided_cases(verdicts) == 0) {
      add_problem("nothing was checked: no case was decided in " +
                  counted(all_cases(verdicts), "run"));
    }
    if (!options_.compiler.empty() && result.compiled_runs == 0)
      add_problem("nothing was checked under " + options_.compiler + ": " + why_undecided);
    std::vector<OpReach> ops = sum_reach(ledgers_, scope_);
    // A framework has functions that only raise, but a user has listed each one to be checked.
    for (const OpReach& reach : ops) {
      if (!target_.functions.empty() && decided_cases(reach.verdicts) == 0) {
        add_problem(reach.op + " was not checked: no case was decided in " +
                    counted(all_cases(reach.verdicts), "run"));
      }
    }
    const Shard shard = options_.shard;
    result.outcome = {.target = target_,
                      .seed = options_.seed,
                      .shard = shard.count > 1
                                   ? std::to_string(shard.index) + "/" + std::to_string(shard.count)
                                   : "",
                      .seconds = seconds,
                      .verdicts = verdicts,
                      .ops = std::move(ops),
                      .findings = findings_.reports(),
                      .problems = problems_};
    return result;
  }

  InterruptHandler interrupt_handler_;
  const CampaignOptions& options_;
  const Catalogue& catalogue_;
  std::ostream& progress_;
  std::vector<fs::path> stored_inputs_;
  CampaignFindings findings_;
  std::shared_ptr<Signals> signals_;
  std::vector<Slot> slots_;
  std::vector<const Ledger*> ledgers_;
  TargetInfo target_;
  std::vector<std::string> scope_;
  std::vector<std::string> problems_;
  std::optional<double> started_at_;
  std::optional<double> stopped_at_;
  double next_progress_ = 1;
  double next_save_ = seconds_between_saves;
  bool killing_ = false;
  bool cannot_save_ = false;
};

}  // namespace

CampaignResult run_campaign(const CampaignOptions& options, const Catalogue& catalogue,
                            std::ostream& progress) {
  options.target.validate();
  return Campaign(options, catalogue, progress).run();
}

}  // namespace jacfuzz
