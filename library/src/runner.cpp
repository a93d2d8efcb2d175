#include "runner.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <nlohmann/json.hpp>

#include "case/case_bytes.h"
#include "process/guard.h"

namespace jacfuzz {
namespace {

bool has_one_thread() {
  std::error_code unknown;
  const std::filesystem::directory_iterator threads("/proc/self/task", unknown);
  return std::distance(begin(threads), end(threads)) == 1;
}

// Child takes SIGCHLD over, but the process is the user's.
class SavedChildSignal {
 public:
  SavedChildSignal() { ::sigaction(SIGCHLD, nullptr, &action_); }
  ~SavedChildSignal() { ::sigaction(SIGCHLD, &action_, nullptr); }
  SavedChildSignal(const SavedChildSignal&) = delete;
  SavedChildSignal& operator=(const SavedChildSignal&) = delete;

 private:
  struct sigaction action_ = {};
};

// Returns whether the child lived to the end of the work.
bool survives(const std::function<void(const Emit&)>& work, Heartbeat& heartbeat,
              std::vector<Report>& reports) {
  std::cout.flush();
  return supervise(
      heartbeat,
      [&](const Outbox& outbox) {
        work([&](const Report& report) { outbox.send({{"report", report.json()}}); });
        std::cout.flush();
        std::fflush(nullptr);
      },
      [&](Json& message) { reports.emplace_back(std::move(message["report"])); });
}

// A failed assertion has been printed once, and minimising would print it hundreds of times.
void silence_output() {
  const int null = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (null < 0) return;
  ::dup2(null, STDOUT_FILENO);
  ::dup2(null, STDERR_FILENO);
  ::close(null);
}

std::vector<Report> run_isolated(BlackBoxTarget& target, const Checks& checks, double timeout) {
  const SavedChildSignal saved;
  const auto shared = make_shared_with_children<Heartbeat>();
  Heartbeat& heartbeat = *shared;
  std::vector<Report> reports;
  const auto run = [&](const Emit& emit) {
    target.before_call = [&, recorded = std::int64_t{0}](const Case& c,
                                                         std::int64_t binding) mutable {
      heartbeat.beat();
      if (std::exchange(recorded, binding) != binding) heartbeat.begin_case(encode_case(c));
    };
    heartbeat.longest_pause = timeout;
    checks.run(emit);
  };
  if (survives(run, heartbeat, reports)) return reports;
  const std::optional<Case> unfinished = heartbeat.unfinished_case();
  if (!unfinished)
    throw std::runtime_error("jacfuzz's child died of " + std::string(heartbeat.cause.view()));

  const Case& c = *unfinished;
  const Judgement death = heartbeat.judgement(c);
  const auto retry = [&](const Emit& emit) {
    silence_output();
    checks.retry(*make_guarded_target(target, timeout, heartbeat), c, emit);
  };
  std::vector<Report> again;
  survives(retry, heartbeat, again);
  if (std::ranges::any_of(again, &Report::is_error)) {
    reports.insert(reports.end(), again.begin(), again.end());
  } else {
    checks.record_death(c, death, [&](const Report& report) { reports.push_back(report); });
  }
  return reports;
}

}  // namespace

std::vector<Report> run_checks(BlackBoxTarget& target, const Checks& checks,
                               std::optional<bool> isolate, double timeout) {
  require(timeout > 0, "timeout must be positive");
  if (isolate.value_or(has_one_thread())) return run_isolated(target, checks, timeout);
  std::vector<Report> reports;
  checks.run([&](const Report& report) { reports.push_back(report); });
  return reports;
}

}  // namespace jacfuzz
