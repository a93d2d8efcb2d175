#include "runner.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <nlohmann/json.hpp>

#include "case/case_bytes.h"
#include "case/limits.h"
#include "isolation/rescue.h"

namespace jacfuzz {
namespace {

// In shared memory, of which only the pages that a case fills are ever touched.
struct Progress {
  Vitals vitals;
  std::size_t case_size;
  std::array<char, max_file_bytes> case_bytes;
};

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
bool survives(const std::function<void(const Emit&)>& work, Vitals& vitals,
              std::vector<Report>& reports) {
  Watchdog watchdog(vitals);
  std::cout.flush();
  Child child([&](const Outbox& outbox) {
    work([&](const Report& report) { outbox.send({{"report", report.json()}}); });
    std::cout.flush();
    std::fflush(nullptr);
  });
  while (!child.ended()) {
    child.wait(0.05);
    for (Json& message : child.receive()) {
      if (message.contains("problem")) throw BadInput(message["problem"].get<std::string>());
      reports.emplace_back(std::move(message["report"]));
    }
    watchdog.watch(child);
  }
  if (!child.death().empty()) watchdog.record_death(child);
  return child.death().empty();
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
  const auto progress = make_shared_with_children<Progress>();
  Vitals& vitals = progress->vitals;
  std::vector<Report> reports;
  const auto run = [&](const Emit& emit) {
    target.before_call = [&, recorded = std::int64_t{0}](const Case& c,
                                                         std::int64_t binding) mutable {
      vitals.beat();
      if (std::exchange(recorded, binding) == binding) return;
      progress->case_size = encode_case(c).copy(progress->case_bytes.data(), max_file_bytes);
    };
    vitals.patience = timeout;
    checks.run(emit);
  };
  if (survives(run, vitals, reports)) return reports;
  if (progress->case_size == 0) {
    throw std::runtime_error("jacfuzz's child died of " + std::string(vitals.cause.view()));
  }

  const Case c = decode_case({progress->case_bytes.data(), progress->case_size});
  const Judgement death = vitals.judgement(c);
  const auto retry = [&](const Emit& emit) {
    silence_output();
    checks.retry(*make_guarded_target(target, timeout, vitals), c, emit);
  };
  std::vector<Report> again;
  survives(retry, vitals, again);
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
