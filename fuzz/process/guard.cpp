#include "process/guard.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace jacfuzz {
namespace {

struct Outcome {
  Status status = Status::ok;
  std::string message;
};

class Guard {
 public:
  Guard(double timeout, Heartbeat& heartbeat) : timeout_(timeout), heartbeat_(heartbeat) {
    resume_watch();
  }

  Outcome attempt(const std::function<void()>& call) {
    // The watchdog would count the time in which the throwaway process waits for a processor.
    heartbeat_.longest_pause = 0;
    Outcome outcome = try_in_child(call);
    resume_watch();
    return outcome;
  }

 private:
  void resume_watch() {
    heartbeat_.beat();
    // The call that follows takes as long again, and MPFR's calls are not tried first.
    heartbeat_.longest_pause = 3 * timeout_ + 5;
  }

  Outcome try_in_child(const std::function<void()>& call) {
    // Once a call has hung for the full time, its smaller relatives need not.
    const double limit = hung_ ? std::min(timeout_, 0.5 + 20 * slowest_) : timeout_;
    // The child marks the start and the end of the call, since a large process is slow to fork and
    // to exit.
    Child child([&](const Outbox& outbox) {
      outbox.send({});
      try {
        call();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the real call throws too.
      }
      outbox.send({});
    });
    std::size_t marks = 0;
    double start = 0;
    double spent = 0;
    while (!child.ended() && marks < 2 && spent < limit) {
      child.wait(0.02);
      const double now = child.clock();
      if (marks == 0) start = now;
      spent = now - start;
      marks += child.receive().size();
    }
    if (marks < 2 && child.ended()) return {Status::crashed, child.death()};
    if (marks < 2) {
      hung_ = true;
      return {Status::timed_out, std::string(hang_cause)};
    }
    slowest_ = std::max(slowest_, spent);
    return {};
  }

  double timeout_;
  Heartbeat& heartbeat_;
  double slowest_ = 0;
  bool hung_ = false;
};

class GuardedFunction final : public Function {
 public:
  GuardedFunction(Target& target, const Case& c, Guard& guard) : guard_(guard) {
    const Outcome outcome = guard.attempt([&] { target.bind(c)->values(); });
    if (outcome.status == Status::ok) inner_ = target.bind(c);
    failure_ = {outcome.status, outcome.message};
  }

  const Values& values() override { return inner_ ? inner_->values() : failure_; }
  ExactFunction* exact() override { return inner_ ? inner_->exact() : nullptr; }
  Answer evaluate(const Query& query) override {
    if (!inner_) return {failure_.status, failure_.message};
    const Outcome outcome = guard_.attempt([&] { inner_->evaluate(query); });
    return outcome.status == Status::ok ? inner_->evaluate(query)
                                        : Answer{outcome.status, outcome.message};
  }

 private:
  Guard& guard_;
  std::unique_ptr<Function> inner_;
  Values failure_;
};

class GuardedTarget final : public Target {
 public:
  GuardedTarget(Target& target, double timeout, Heartbeat& heartbeat)
      : target_(target), guard_(timeout, heartbeat) {}

  TargetInfo info() const override { return target_.info(); }
  TargetTraits traits() const override { return target_.traits(); }
  const std::vector<OpInfo>& ops() const override { return target_.ops(); }
  std::unique_ptr<Function> bind(const Case& c) override {
    return std::make_unique<GuardedFunction>(target_, c, guard_);
  }
  std::string advice(const Case& c, Mode mode, const WrongEntry* entry) override {
    return target_.advice(c, mode, entry);
  }
  std::vector<Case> emitted_calls(const Case& c, int order) override {
    if (guard_.attempt([&] { target_.emitted_calls(c, order); }).status != Status::ok) return {};
    return target_.emitted_calls(c, order);
  }

 private:
  Target& target_;
  Guard guard_;
};

}  // namespace

std::unique_ptr<Target> make_guarded_target(Target& target, double timeout, Heartbeat& heartbeat) {
  return std::make_unique<GuardedTarget>(target, timeout, heartbeat);
}

}  // namespace jacfuzz
