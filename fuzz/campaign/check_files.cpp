#include "campaign/check_files.h"

#include <nlohmann/json.hpp>

#include "case/case_file.h"
#include "case/limits.h"
#include "case/validate.h"
#include "generate/target_generator.h"
#include "process/guard.h"
#include "support/text.h"
#include "target/engine/trace_case.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

// A case gets the time limit once more for each so many elements.
constexpr double elements_per_timeout = 20'000;

struct Sizes {
  std::int64_t results = 0;
  std::int64_t all = 0;
};

// Runs the ops' own checks of their arguments, and no kernel.
Sizes trace_sizes(const Case& c, const Catalogue& catalogue) {
  Graph graph(&catalogue);
  Arrays inputs;
  for (const Input& input : c.inputs) {
    inputs.push_back(graph.input(input.tensor.dtype, input.tensor.shape));
  }
  Sizes sizes;
  for (const Array result : trace_case(catalogue, c, inputs))
    sizes.results += result.shape().size();
  for (const Graph::Node& node : graph.nodes()) sizes.all += node.size;
  return sizes;
}

// Returns a measure of the case's work, in elements.
std::int64_t check_sizes(const Case& c, const Catalogue& catalogue) {
  Sizes sizes;
  try {
    sizes = trace_sizes(c, catalogue);
  } catch (const BadInput&) {
    throw;
  } catch (const std::exception&) {
    return 0;  // For the oracle to judge.
  }
  if (sizes.results > max_case_elements) {
    throw BadInput("program: its results have more elements than the limit of " +
                   std::to_string(max_case_elements));
  }
  if (sizes.all > max_intermediate_elements) {
    throw BadInput("program: its steps compute more elements than the limit of " +
                   std::to_string(max_intermediate_elements));
  }
  return sizes.all;
}

Judgement lacking(const Case& c, const Catalogue& catalogue) {
  std::vector<std::string> missing = c.ops();
  std::erase_if(missing, [&](const std::string& op) { return catalogue.find(op) != nullptr; });
  return {.verdict = Verdict::unsupported,
          .detail = "the engine has no op " + in_quotes(missing[0])};
}

struct Checker {
  const TargetChoice& choice;
  const Catalogue& catalogue;
  const std::function<Json(const LoadedCase&)>& work;
  Heartbeat& heartbeat;

  Json check_case(const fs::path& path, const Case& c, Target& target) const {
    const bool in_catalogue = check_ops(c, catalogue);
    double timeout = choice.hang_seconds();
    heartbeat.beat();
    heartbeat.longest_pause = timeout;
    // After a crash, even tracing the case may crash again.
    const auto elements = static_cast<double>(
        in_catalogue && heartbeat.deaths == 0 ? check_sizes(c, catalogue) : std::ssize(c.point()));
    timeout *= 1 + elements / elements_per_timeout;
    // A framework's worker has a time limit of its own.
    heartbeat.longest_pause = choice.is_engine() ? timeout : 0;

    const bool guard = heartbeat.deaths == 1 && choice.is_engine();
    const auto guarded = guard ? make_guarded_target(target, timeout, heartbeat) : nullptr;
    LoadedCase loaded{
        path, c, guard ? *guarded : target, std::nullopt, [this] { heartbeat.beat(); }, catalogue};
    if (!in_catalogue && choice.is_engine()) loaded.without_running = lacking(c, catalogue);
    if (heartbeat.deaths == 2 && choice.is_engine())
      loaded.without_running = heartbeat.judgement(c);
    return work(loaded);
  }

  Json check_file(const fs::path& path, Target& target) const {
    std::string place;
    try {
      const Case c = read_case_file(path);
      place = path.string() + ": ";
      return check_case(path, c, target);
    } catch (const std::exception& error) {
      return {{"bad", place + error.what()}};
    }
  }

  void check_all(std::span<const fs::path> files, const Outbox& outbox) const {
    const std::unique_ptr<Target> target = choice.open(catalogue);
    for (const fs::path& path : files) {
      const Json result = check_file(path, *target);
      heartbeat.longest_pause = 0;
      heartbeat.deaths = 0;
      outbox.send(result);
    }
  }
};

}  // namespace

Triggers LoadedCase::triggers_of(const Finding& finding) const {
  const auto calls_of = [this](const std::string& op) {
    return make_calls_of(target, catalogue, op);
  };
  return find_triggers(target, finding, {.calls_of = calls_of, .on_experiment = beat});
}

void check_files(std::span<const fs::path> files, const TargetChoice& choice,
                 const Catalogue& catalogue, const std::function<Json(const LoadedCase&)>& work,
                 const std::function<void(const fs::path&, Json&)>& done) {
  const std::shared_ptr<Heartbeat> heartbeat = make_shared_with_children<Heartbeat>();
  const Checker checker{choice, catalogue, work, *heartbeat};
  const auto deliver = [&](Json& result) {
    done(files.front(), result);
    files = files.subspan(1);
  };
  while (!files.empty()) {
    supervise(*heartbeat, [&](const Outbox& outbox) { checker.check_all(files, outbox); }, deliver);
    if (files.empty() || heartbeat->deaths < 3) continue;
    heartbeat->deaths = 0;
    Json result = {{"bad", files.front().string() + ": jacfuzz itself died on this file: " +
                               std::string(heartbeat->cause.view())}};
    deliver(result);
  }
}

}  // namespace jacfuzz
