#include "campaign/job.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "campaign/corpus.h"
#include "case/case_bytes.h"
#include "case/case_file.h"
#include "generate/target_generator.h"
#include "jacfuzz/big_float.h"
#include "process/guard.h"
#include "search/search.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

void check_requested(const std::string& op, const std::vector<std::string>& offered,
                     const JobPlan& plan) {
  if (std::ranges::find(offered, op) != offered.end()) return;
  if (plan.catalogue.find(op) == nullptr)
    throw BadInput("--ops: " + unknown_name("op", op, offered));
  throw BadInput("--ops: the target " + plan.options.target.name + " lacks " + in_quotes(op));
}

// Takes every `count`th op, so that each share has some of every family. With more shares than ops,
// several have the same op and differ in their seeds.
std::vector<std::string> share_of(const std::vector<std::string>& ops, std::size_t index,
                                  int count) {
  std::vector<std::string> share;
  for (std::size_t i = index % ops.size(); i < ops.size(); i += count) share.push_back(ops[i]);
  return share;
}

std::vector<std::string> ops_in_scope(const Target& target, const JobPlan& plan) {
  std::vector<std::string> ops;
  for (const OpInfo& op : offered_ops(target, plan.catalogue)) ops.push_back(op.name);
  const std::vector<std::string>& requested = plan.options.ops;
  for (const std::string& op : requested) check_requested(op, ops, plan);
  std::erase_if(ops, [&](const std::string& op) {
    return !requested.empty() && std::ranges::find(requested, op) == requested.end();
  });
  require(!ops.empty(), "the target has no op to check");
  return share_of(ops, plan.options.shard.index - 1, plan.options.shard.count);
}

// A framework's function has the same findings in every job, and each would pay to minimise them.
std::vector<std::string> ops_of_job(std::vector<std::string> ops, const JobPlan& plan) {
  // The engine's ops come first.
  const std::ranges::subrange functions(
      std::ranges::find(ops, nullptr,
                        [&](const std::string& op) { return plan.catalogue.find(op); }),
      ops.end());
  if (functions.empty()) return ops;
  const std::vector<std::string> share =
      share_of({functions.begin(), functions.end()}, plan.index, plan.options.jobs);
  ops.erase(functions.begin(), functions.end());
  ops.insert(ops.end(), share.begin(), share.end());
  return ops;
}

std::uint64_t job_seed(const JobPlan& plan) {
  std::uint64_t seed = plan.options.seed;
  const Shard shard = plan.options.shard;
  for (const int part : {shard.index, shard.count, plan.index, plan.state.starts}) {
    seed = Random(seed).bits() + part;
  }
  return seed;
}

std::int64_t run_quota(const JobPlan& plan) {
  if (!plan.options.runs) return INT64_MAX;
  const std::int64_t runs = *plan.options.runs;
  return runs / plan.options.jobs + (plan.index < runs % plan.options.jobs ? 1 : 0);
}

class Job final : public FuzzerClient {
 public:
  Job(const JobPlan& plan, const Outbox& outbox)
      : plan_(plan),
        state_(plan.state),
        outbox_(outbox),
        target_(plan.options.target.open(plan.catalogue, [this] { return stopped(); })),
        ops_(ops_in_scope(*target_, plan)),
        generator_(make_target_generator(*target_, plan.catalogue, ops_of_job(ops_, plan),
                                         job_seed(plan))),
        session_(*target_, *generator_,
                 {.calls_of =
                      [this](const std::string& op) {
                        return make_calls_of(*target_, plan_.catalogue, op);
                      },
                  .on_finding = [this](const Report& report) { announce(report); },
                  .ledger = &state_.ledger}),
        search_(session_, {.seed = job_seed(plan),
                           .ops = ops_.size(),
                           .guided = plan.options.guided,
                           .repeatable = plan.options.runs.has_value(),
                           .stored = [this] { return next_stored(); },
                           .reruns = true,
                           .compiler = plan.options.compiler}),
        quota_(run_quota(plan)),
        earlier_mpfr_seconds_(state_.mpfr_seconds) {
    session_.out_of_time = [this] {
      state_.heartbeat.beat();
      if (!stopped()) return false;
      // A finding that comes just before the end may use half of the time that a job gets to stop.
      if (!stopped_at_) stopped_at_ = seconds_now();
      return seconds_now() - *stopped_at_ > 1;
    };
  }

  [[noreturn]] void run() {
    const TargetInfo info = target_->info();
    outbox_.send(
        {{"target", {info.name, info.version, info.fault, info.functions}}, {"ops", ops_}});
    if (const std::optional<Case> c = state_.heartbeat.unfinished_case()) judge_after_a_crash(*c);
    // A framework's worker has a time limit of its own.
    const TargetChoice& choice = plan_.options.target;
    state_.heartbeat.longest_pause = choice.is_engine() ? choice.hang_seconds() : 0;
    if (plan_.options.guided) run_libfuzzer(*this, static_cast<std::uint32_t>(job_seed(plan_)));
    while (true) {
      generate({}, {});
      check();
    }
  }

  std::string_view mutate(std::string_view first, std::string_view second) override {
    or_give_up([&] { generate(first, second); });
    return bytes_;
  }

  bool test(std::string_view input, std::span<std::uint8_t, feature_count> counters) override {
    // libFuzzer starts with a few inputs of its own.
    if (bytes_.empty() || input != bytes_) return false;
    bool keep = false;
    or_give_up([&] {
      const Judgement judgement = check();
      keep = judgement.verdict != Verdict::unsupported && !search_.is_rerun();
      if (!keep) return;
      mark_features(search_.current(), judgement, counters);
      if (!plan_.options.corpus.empty() && state_.seen.add(counters) && !search_.is_stored()) {
        save_input(plan_.options.corpus, bytes_, judgement.verdict);
      }
      keep = is_cheap_parent(search_.current());
    });
    return keep;
  }

 private:
  bool stopped() const { return plan_.signals.stop.load(std::memory_order_relaxed); }

  [[noreturn]] void finish() {
    target_.reset();
    Outbox::finish();
  }

  // No exception may pass through libFuzzer.
  template <class Work>
  void or_give_up(const Work& work) {
    try {
      work();
    } catch (const std::exception& error) {
      outbox_.send({{"error", error.what()}});
      finish();
    }
  }

  void announce(const Report& report) {
    outbox_.send({{"report", report.json()}});
    if (plan_.options.fail_fast && plan_.options.policy.fails(report)) plan_.signals.stop = true;
  }

  // Stored inputs come first, but take at most half of the campaign.
  std::optional<Case> next_stored() {
    while (state_.stored_inputs_read < plan_.stored_inputs.size() && !plan_.signals.half_time &&
           state_.ledger.runs <= quota_ / 2 && !stopped()) {
      state_.heartbeat.beat();
      try {
        Case c = read_case_file(plan_.stored_inputs[state_.stored_inputs_read++]);
        if (generator_->admits(c)) return c;
      } catch (const BadInput&) {
        continue;  // A corpus is a cache: what cannot be read is not missed.
      }
    }
    return std::nullopt;
  }

  void generate(std::string_view first, std::string_view second) {
    if (stopped() || state_.ledger.runs >= quota_) finish();
    // libFuzzer keeps only what this function made, so a parent that decodes is admitted.
    const Parent a = [&] { return decode_case_unchecked(first); };
    const Parent b = [&] { return decode_case_unchecked(second); };
    do {
      search_.draw(a, b);
      bytes_ = encode_case(search_.current());
    } while (bytes_.size() > max_input_bytes);
  }

  Judgement check() {
    state_.heartbeat.begin_case(bytes_);
    state_.heartbeat.beat();
    Judgement judgement = search_.check();
    end_case();
    return judgement;
  }

  void end_case() {
    state_.heartbeat.end_case();
    state_.mpfr_seconds = earlier_mpfr_seconds_ + math::BigFloat::seconds_spent();
  }

  // Judges the case on which this job's last process died.
  void judge_after_a_crash(const Case& c) {
    Heartbeat& heartbeat = state_.heartbeat;
    if (heartbeat.deaths > 1) {
      session_.record_death(c, heartbeat.judgement(c));
    } else {
      const auto guarded =
          make_guarded_target(*target_, plan_.options.target.hang_seconds(), heartbeat);
      if (!is_finding(session_.check_on(*guarded, c).verdict) &&
          heartbeat.verdict == Verdict::crash) {
        outbox_.send({{"notice", "a job died of " + std::string(heartbeat.cause.view()) +
                                     ", but its case does not crash when tried again"}});
      }
    }
    end_case();
  }

  const JobPlan& plan_;
  JobState& state_;
  const Outbox& outbox_;
  std::unique_ptr<Target> target_;
  std::vector<std::string> ops_;
  std::unique_ptr<Generator> generator_;
  Session session_;
  Search search_;
  std::int64_t quota_;
  double earlier_mpfr_seconds_;
  std::string bytes_;
  std::optional<double> stopped_at_;
};

}  // namespace

void run_job(const JobPlan& plan, const Outbox& outbox) { Job(plan, outbox).run(); }

}  // namespace jacfuzz
