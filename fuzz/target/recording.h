// Keeps a costly target's answers, so that a report need not ask for what a judgement has seen.
#pragma once

#include "target/target.h"

namespace jacfuzz {

class RecordingTarget final : public Target {
 public:
  explicit RecordingTarget(Target& target) : target_(target) {}

  // Until now every query has gone to the target, since the oracle repeats some on purpose.
  void play_back() { playing_ = true; }

  std::unique_ptr<Function> bind(const Case& c) override;
  TargetInfo info() const override { return target_.info(); }
  const std::vector<OpInfo>& ops() const override { return target_.ops(); }
  TargetTraits traits() const override { return target_.traits(); }
  Target* reference() override { return target_.reference(); }
  std::string script(const Case& c, const ScriptSubject& subject) override {
    return target_.script(c, subject);
  }

 private:
  class Call;
  struct Recording {
    std::optional<Values> values;
    std::map<std::string, Answer> answers;  // By query.
  };

  Target& target_;
  bool playing_ = false;
  std::size_t recorded_numbers_ = 0;
  std::map<std::string, Recording> recordings_;  // By case.
};

}  // namespace jacfuzz
