#include "session/lend.h"

#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "generate/signature_generator.h"
#include "oracle/oracle.h"
#include "report/terminal.h"
#include "session/loop.h"
#include "support/text.h"
#include "target/pipe_channel.h"
#include "target/pipe_connection.h"

namespace jacfuzz {
namespace {

class Caller final : public Connection {
 public:
  explicit Caller(Channel& channel) : channel_(channel) {}

  Reply exchange(std::string_view requests, std::size_t /*order*/) override {
    Reply reply;
    if (channel_.exchange(requests, reply.text, {}) != Channel::Outcome::ok) {
      throw std::runtime_error("the caller has gone");
    }
    return reply;
  }

 private:
  Channel& channel_;
};

Json entry(const Report& report) { return {{"report", report.json()}, {"title", title(report)}}; }

// The first case is the point to check. The rest are other ways to run it, which count only if
// they show an error that it does not.
Json check(Target& target, const Json& job) {
  const Json& cases = job.at("cases");
  Case c = case_from_json(cases.at(0));
  Judgement judgement = judge(target, c);
  for (std::size_t i = 1; i < cases.size(); ++i) {
    if (is_error(judgement.verdict) || !is_decided(judgement.verdict)) break;
    Case variant = case_from_json(cases[i]);
    Judgement other = judge(target, variant);
    if (is_error(other.verdict)) {
      c = std::move(variant);
      judgement = std::move(other);
    }
  }
  const Report report = make_report(target, c, judgement, {.function = job.value("function", "")});
  return {{"reports", Json::array({entry(report)})}};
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
                           .reuse_shapes = traits.traces_each_shape};
  if (job.contains("dtypes")) {
    options.dtypes.clear();
    for (const Json& dtype : job["dtypes"]) options.dtypes.push_back(dtype_named(dtype));
  }
  options.min_size = job.value("min_size", options.min_size);
  options.order = job.value("order", options.order);
  options.vmap = job.value("vmap", options.vmap);
  const Json tolerance = job.value("tolerance", Json::object());
  options.tolerance = {tolerance.value("relative", 0.0), tolerance.value("absolute", 0.0)};
  return options;
}

Json fuzz(Target& target, const Json& job) {
  const SignatureOptions options = signature_options(target, job);
  const auto generator = make_signature_generator(
      parse_signature_of_tensors(job.at("signature").get<std::string>()), options);
  LoopOptions loop{.seed = job.value("seed", std::uint64_t{0}),
                   .fail_fast = job.value("fail_fast", false)};
  if (job.contains("runs")) loop.runs = job["runs"].get<std::int64_t>();
  if (job.contains("seconds")) loop.seconds = job["seconds"].get<double>();
  require(loop.runs || loop.seconds, "a job needs runs or seconds");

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

  Session session(
      target, *generator,
      {.campaign = "seed-" + std::to_string(loop.seed), .function = job.value("function", "")});
  run_loop(session, loop);

  Json outcome{
      {"runs", session.ledger().runs}, {"decided", decided_cases(session.ledger().verdicts)},
      {"verdicts", Json::object()},    {"details", Json::object()},
      {"unreadable", unreadable},      {"reports", Json::array()}};
  for (std::size_t v = 0; v < verdict_names.size(); ++v) {
    if (session.ledger().verdicts[v] == 0) continue;
    outcome["verdicts"][verdict_names[v]] = session.ledger().verdicts[v];
    outcome["details"][verdict_names[v]] = session.last_detail(static_cast<Verdict>(v));
  }
  for (const Report& report : session.findings()) outcome["reports"].push_back(entry(report));
  return outcome;
}

Json run_job(Channel& channel) {
  std::string line;
  require(channel.exchange("", line, {}) == Channel::Outcome::ok, "the caller sent no hello");
  const Json hello = read_message(line);
  const auto target = make_pipe_target(read_hello(hello), std::make_unique<Caller>(channel));
  const Json& job = hello.at("job");
  if (job.at("kind") == "check") return check(*target, job);
  require(job.at("kind") == "fuzz", "the kind of a job is check or fuzz");
  return fuzz(*target, job);
}

}  // namespace

int serve_lender(int in, int out) {
  Channel channel(in, out);
  Json outcome;
  try {
    outcome = run_job(channel);
  } catch (const std::exception& error) {
    outcome = {{"error", error.what()}};
  }
  outcome["request"] = "done";
  return channel.send(write_message(outcome)) && !outcome.contains("error") ? 0 : 2;
}

}  // namespace jacfuzz
