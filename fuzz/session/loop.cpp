#include "session/loop.h"

#include <chrono>
#include <memory>

#include "session/guidance.h"

namespace jacfuzz {
namespace {

constexpr std::size_t pool_capacity = 1024;

}  // namespace

void run_loop(Session& session, const LoopOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  session.out_of_time = [start, seconds = options.seconds, stop = options.stop] {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    return (seconds && spent.count() >= *seconds) || (stop && stop());
  };
  Random random(options.seed);
  const auto seen = std::make_unique<SeenFeatures>();
  std::vector<Case> pool;
  const Parent parent = [&]() -> std::optional<Case> {
    if (pool.empty()) return std::nullopt;
    return random.pick(pool);
  };
  auto starting = options.starting_cases.begin();
  const auto next_case = [&] {
    while (starting != options.starting_cases.end()) {
      const Case& c = *starting++;
      if (session.generator().admits(c)) return c;
    }
    return breed(session.generator(), random, parent, parent);
  };

  for (std::int64_t run = 0; run < options.runs.value_or(INT64_MAX); ++run) {
    if (session.out_of_time()) break;
    Case c = next_case();
    const Judgement judgement = session.check(c);
    if (options.fail_fast && is_error(judgement.verdict)) break;
    if (!options.guided || !is_decided(judgement.verdict) || !seen->add(c, judgement)) continue;
    Case& slot =
        pool.size() < pool_capacity ? pool.emplace_back() : pool[random.below(pool.size())];
    slot = std::move(c);
  }
  session.out_of_time = nullptr;
}

}  // namespace jacfuzz
